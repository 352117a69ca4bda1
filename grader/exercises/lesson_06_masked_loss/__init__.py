"""Cross-entropy and its layouts; keeping padding out of a loss, an accuracy and an epoch's mean."""
