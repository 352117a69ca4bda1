"""What is stored about a class, and where each student therefore stands."""
