"""What lessons 08 to 11 share and do not teach: batches, the training loop and scoring."""

from grader.training.batches import WordBatch, encode_words, make_batch, word_batches
from grader.training.evaluation import evaluate, pronounce, transcribe
from grader.training.loop import train

__all__ = [
    "WordBatch",
    "encode_words",
    "evaluate",
    "make_batch",
    "pronounce",
    "train",
    "transcribe",
    "word_batches",
]
