"""From text to batches: special tokens, Dataset, collate functions, DataLoader and buckets."""
