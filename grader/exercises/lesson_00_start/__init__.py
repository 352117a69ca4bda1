"""One word, two answers; and how checks work."""
