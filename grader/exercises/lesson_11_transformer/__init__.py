"""`nn.Transformer`: its settings, positions, the six masks, and what True means in each API."""
