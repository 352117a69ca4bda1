"""The way in from a learning management system (LMS), and the way back."""
