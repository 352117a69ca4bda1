"""Encoder, decoder and the two joined; teacher forcing; greedy decoding of a batch."""
