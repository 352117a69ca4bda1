"""From tokens to an integer tensor."""

import random
from typing import Any

import torch
from torch import Tensor

from grader.checking import general_mistakes
from grader.checking.exercise import Answer, Exercise, Inputs, Layout, Mistake, Unusable, altered
from grader.exercises import catalogue
from grader.exercises.lesson_01_embedding.common import TEXT_IN_TENSOR, real_tokens, vocabulary_for
from grader.exercises.shared.vocabularies import PAD, Vocabulary, encoded


def tokens_and_vocabulary(layout: Layout) -> Inputs:
    vocabulary = vocabulary_for(layout)
    first, second, *_ = known = real_tokens(vocabulary)
    tokens = [second, first, second, *random.choices(known, k=layout.batch - 1)]
    if layout.is_long:
        tokens += known
    return {"tokens": tokens[: sum(layout.lengths)], "vocabulary": vocabulary}


def refuse_small_integers(answer: Answer, tokens: list[str], vocabulary: Vocabulary) -> Any:
    """The comparison treats all integer dtypes alike, and an embedding does not."""
    ids = answer(tokens, vocabulary)
    if isinstance(ids, Tensor) and ids.dtype in (torch.uint8, torch.int8, torch.int16):
        raise Unusable(f"An embedding does not accept ids of dtype {ids.dtype}.")
    return ids


encode_tokens = Exercise(
    "encode_tokens",
    case=tokens_and_vocabulary,
    extra_cases=(
        lambda: {"tokens": ["ox"], "vocabulary": {"ox": 0, PAD: 1}},
        lambda: {"tokens": ["Ox", PAD, "ox"], "vocabulary": {PAD: 0, "ox": 1, "Ox": 2}},
        lambda: {"tokens": [], "vocabulary": {PAD: 0, "ox": 1}},
    ),
    extremes=True,
    probe=refuse_small_integers,
    reference=encoded,
    mistakes=(
        general_mistakes.FLOAT_TOKEN_IDS.by(
            altered(encoded, "torch.long", "torch.float"),
            altered(encoded, ", dtype=torch.long", ""),
        ),
        catalogue.IDS_AS_LIST.by(lambda tokens, vocabulary: [vocabulary[t] for t in tokens]),
        TEXT_IN_TENSOR,
        Mistake(
            "nothing-to-stack",
            "you joined an empty list of tensors.",
            "This happens when each token gets a tensor of its own, and there are no tokens: "
            "`stack` and `cat` need at least one. Could you collect plain ints, and make one "
            "tensor at the end?",
            error=r"expect\w+ a non-empty (TensorList|list of Tensors)",
        ),
    ),
    hints=(
        "First make a Python list with the id of each token. Then turn it into a tensor.",
        "Print the dtype of your result for an empty list. `torch.tensor` has an argument for it.",
    ),
)
