"""A character LSTM: its data, the model, perplexity, and sampling a batch."""
