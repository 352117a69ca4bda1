"""A Gradescope autograder: the zip that is uploaded, and what it runs there."""
