"""What a student calls and sees: checks, hints, their folder and their progress."""
