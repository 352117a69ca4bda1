"""What a PackedSequence holds; sorting; running an LSTM that never reads the padding."""
