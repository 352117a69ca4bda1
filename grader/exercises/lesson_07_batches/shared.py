"""Cases and mistakes that more than one exercise of the lesson uses."""

import random
from string import ascii_lowercase

from grader.checking.exercise import Answer, Mistake
from grader.checking.layouts import Layout
from grader.exercises.lesson_01_embedding.vocabularies import PAD, Vocabulary, numbered

SOS, EOS, UNK = "<sos>", "<eos>", "<unk>"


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


def followed_by(change: Answer, start: Answer) -> Answer:
    """A collate function that returns `change(*parts)` of the batch that `start` makes."""
    return lambda *inputs: change(*start(*inputs))


FLOAT_IDS = (
    "float-token-ids",
    "your ids are floats.",
    "An embedding takes only integers. `torch.Tensor` with a capital T makes floats, and so do "
    "`torch.zeros` and `torch.tensor([])` unless they are given a dtype.",
)
IDS_AS_LIST = (
    "ids-as-list",
    "your ids are a Python list or tuple.",
    "The values are right, but padding and embedding both need a tensor.",
)
LENGTHS_AFTER_PADDING = (
    "lengths-after-padding",
    "every length is the padded width.",
    "Once padded, all rows are equally long. When can you still measure them?",
)
LENGTHS_AS_LIST = (
    "lengths-as-list",
    "your lengths are a Python list or tuple.",
    "The values are right. Masks are made by comparing with them, which needs a tensor.",
)
TIME_MAJOR = (
    "pad-output-time-major",
    "your batch has time on axis 0, and the examples on axis 1.",
    "That is the default of `pad_sequence`. Which argument puts the batch first?",
)
NOT_KEPT_ON_SELF = Mistake(
    "not-kept-on-self",
    "a method uses a value that it cannot reach.",
    "The arguments of `__init__` are gone once it returns. Do you store each on `self` there, and "
    "read it from `self`, under the same name, in the other methods?",
    error=r"^NameError: name '(words|labels|vocabulary|lengths|batch_size)'"
    r"|'(WordDataset|BucketSampler)' object has no attribute '[a-z]",
)
