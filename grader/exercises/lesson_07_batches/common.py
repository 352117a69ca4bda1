"""What several of the lesson's exercises use."""

import random
from string import ascii_lowercase

from torch import Tensor

from grader.checking.exercise import Layout, Mistake
from grader.exercises.shared.vocabularies import EOS, PAD, SOS, UNK, Vocabulary, numbered

Examples = list[tuple[Tensor, int]]
Batches = list[list[int]]


def letters_and_specials(layout: Layout) -> Vocabulary:
    """The id 0 is a letter's unless it is the layout's pad id. The other specials move about."""
    tokens = random.sample(ascii_lowercase, layout.classes)
    tokens[layout.pad_id] = PAD
    for special in (SOS, EOS, UNK):
        tokens.insert(len(tokens) if layout.readable else random.randint(1, len(tokens)), special)
    return numbered(tokens)


def letters_of(vocabulary: Vocabulary) -> list[str]:
    return [token for token in vocabulary if len(token) == 1]


def distinct_labels(count: int) -> list[int]:
    return random.sample(range(20, 100), count)


def cut_up(indices: list[int], size: int) -> Batches:
    return [indices[start : start + size] for start in range(0, len(indices), size)]


NOT_KEPT_ON_SELF = Mistake(
    "not-kept-on-self",
    "a method uses a value that it cannot reach.",
    "The arguments of `__init__` are gone once it returns. Do you store each on `self` there, and "
    "read it from `self`, under the same name, in the other methods?",
    error=r"^NameError: name '(words|labels|vocabulary|lengths|batch_size)'"
    r"|'(WordDataset|BucketSampler)' object has no attribute '[a-z]",
)
