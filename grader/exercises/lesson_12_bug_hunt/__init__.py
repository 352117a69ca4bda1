"""Seven models to repair, each with one silent batching bug."""
