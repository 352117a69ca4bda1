"""Encoding with the start, end and unknown tokens."""

import random

import torch
from torch import Tensor

from grader.checking import general_mistakes
from grader.checking.exercise import Exercise, Inputs, Layout, Mistake, altered
from grader.exercises import catalogue
from grader.exercises.lesson_07_batches.common import letters_and_specials, letters_of
from grader.exercises.shared.vocabularies import EOS, PAD, SOS, UNK, Vocabulary, numbered


def text_with_a_stranger(layout: Layout) -> Inputs:
    vocabulary = letters_and_specials(layout)
    known = letters_of(vocabulary)
    rest = random.choices(known, k=layout.lengths[-1] - 1)
    return {"text": "".join([known[0], random.choice("éñ7-"), *rest]), "vocabulary": vocabulary}


def untidy_text() -> Inputs:
    """Tidying would change it: it has a capital of a known letter, and a space at each end."""
    return {"text": " Ox o ", "vocabulary": numbered([PAD, "o", " ", UNK, "x", EOS, SOS])}


def large_ids() -> Inputs:
    """The text spells a special token, and the ids are large and have gaps."""
    return {"text": "a<eos>", "vocabulary": {"a": 300, SOS: 70001, EOS: 9, UNK: 40000, PAD: 7}}


def framed(text: str, vocabulary: Vocabulary) -> Tensor:
    tokens = [SOS, *text, EOS]
    return torch.tensor([vocabulary.get(token, vocabulary[UNK]) for token in tokens])


encode_text = Exercise(
    "encode_text",
    case=text_with_a_stranger,
    extra_cases=(
        lambda: {"text": "", "vocabulary": numbered([EOS, UNK, "a", SOS, PAD])},
        untidy_text,
        large_ids,
    ),
    extremes=True,
    reference=framed,
    mistakes=(
        Mistake(
            "unknown-token-raises",
            "something that needs an id did not get one.",
            "New text will always hold a character that the vocabulary lacks. Then `[]` raises an "
            "error, and `get` gives None. Which id should stand in for it?",
            error=r"^KeyError: '[^<]'$|Could not infer dtype of NoneType"
            r"|'NoneType' object cannot be interpreted as an integer",
        ),
        Mistake(
            "unknown-token-dropped",
            "you left the unknown character out.",
            "Then fox is the same as ox. Every character must keep its place.",
            altered(framed, "in tokens", "in tokens if token in vocabulary"),
        ),
        catalogue.PAD_SHARES_REAL_ID.by(
            altered(framed, "UNK", "PAD"),
            altered(framed, "vocabulary[UNK]", "0"),
            ask="An unknown character is a real step, and neither the pad id nor 0 is kept for it.",
        ),
        Mistake(
            "id-zero-taken-for-unknown",
            "the letter whose id is 0 is treated as unknown.",
            "To `or` and `if`, 0 is as false as None. How else can you tell that a key is missing?",
            (
                altered(framed, "*text", "*(c if vocabulary.get(c) else UNK for c in text)"),
                altered(framed, ", vocabulary[UNK])", ") or vocabulary[UNK]"),
            ),
        ),
        Mistake(
            "special-token-spelt-out",
            "you cut a special token into characters.",
            "Joined to a string, `<sos>` is five characters. Could you make the text a list first?",
            (
                altered(framed, "[SOS, *text, EOS]", "SOS + text + EOS"),
                lambda text, vocabulary: torch.tensor([vocabulary[c] for c in SOS + text + EOS]),
            ),
        ),
        Mistake(
            "special-ids-assumed",
            "a special token gets the same id, whatever the vocabulary says.",
            "Each vocabulary numbers them in its own way. Where can you look them up?",
            (
                lambda text, known: framed(text, known | {SOS: 10, EOS: 11, UNK: 12}),
                lambda text, known: framed(text, known | {SOS: 10, EOS: 11}),
                lambda text, known: framed(text, known | {SOS: 1, EOS: 2, UNK: 3}),
            ),
        ),
        general_mistakes.FLOAT_TOKEN_IDS.by(
            altered(framed, "torch.tensor", "torch.Tensor"),
            # What joining on torch.tensor([]) does.
            lambda text, known: framed(text, known) if text else framed(text, known).float(),
        ),
        catalogue.IDS_AS_LIST.by(altered(framed, "torch.tensor", "list")),
    ),
    hints=(
        "Build a Python list in three parts: the start, the characters, the end.",
        "A dict's `get` takes a second argument, which it returns when the key is missing.",
        "Look all three special ids up in the vocabulary, and make the tensor last.",
    ),
)
