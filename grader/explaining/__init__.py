"""From a failure to the expression at fault, by running the student's own code."""
