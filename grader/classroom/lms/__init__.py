"""The formats of each learning management system (LMS), in a file for each."""
