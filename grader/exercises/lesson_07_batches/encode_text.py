"""Encoding with the start, end and unknown tokens."""

import random
from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor

from grader.checking.exercise import Exercise, Inputs, Mistake
from grader.checking.layouts import Layout
from grader.exercises.lesson_01_embedding.vocabularies import PAD, Vocabulary, numbered
from grader.exercises.lesson_07_batches.shared import (
    EOS,
    FLOAT_IDS,
    IDS_AS_LIST,
    SOS,
    UNK,
    letters_and_specials,
    letters_of,
)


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


def framed(
    text: str,
    vocabulary: Vocabulary,
    before: Sequence[str] = (SOS,),
    after: Sequence[str] = (EOS,),
    unknown: str = UNK,
) -> Tensor:
    tokens = [token if token in vocabulary else unknown for token in (*before, *text, *after)]
    return torch.tensor([vocabulary[token] for token in tokens], dtype=torch.long)


def with_ids(text: str, vocabulary: Vocabulary, ids: dict[str, int]) -> Tensor:
    return framed(text, vocabulary | ids)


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
            "This happens when a character is not in the vocabulary: `[]` raises an error, and "
            "`get` gives None. New text will always hold something new. Which id should stand in "
            "for it?",
            error=r"^KeyError: '[^<]'$|Could not infer dtype of NoneType"
            r"|'NoneType' object cannot be interpreted as an integer",
        ),
        Mistake(
            "unknown-token-dropped",
            "you left the unknown character out.",
            "Then fox is the same as ox. Every character must keep its place.",
            lambda text, known: framed("".join(c for c in text if c in known), known),
        ),
        Mistake(
            "pad-shares-real-id",
            "an unknown character gets the pad id, or 0.",
            "It is a real step, and a mask made from the ids would take it for padding. Which "
            "token is kept for this job?",
            (partial(framed, unknown=PAD), partial(with_ids, ids={UNK: 0})),
        ),
        Mistake(
            "id-zero-taken-for-unknown",
            "the letter whose id is 0 is treated as unknown.",
            "Do you test the id itself? To `or` and `if`, 0 is as false as None. How else can you "
            "tell that a key is missing?",
            (
                lambda text, known: framed(
                    text, {t: i for t, i in known.items() if i or len(t) > 1}
                ),
                lambda text, known: framed(text, {t: i or known[UNK] for t, i in known.items()}),
            ),
        ),
        Mistake(
            "text-tidied",
            "you changed the text before encoding it.",
            "A space is a character, and a capital is not its small letter. Whether to tidy a text "
            "is decided when the vocabulary is built. Encode what you are given.",
            (
                lambda text, vocabulary: framed(text.lower(), vocabulary),
                lambda text, vocabulary: framed(text.strip(), vocabulary),
                lambda text, vocabulary: framed(text.lower().strip(), vocabulary),
                lambda text, vocabulary: framed(text.replace(" ", ""), vocabulary),
            ),
        ),
        Mistake(
            "special-token-missing",
            "the start token or the end token is missing.",
            "The result is two longer than the text: `<sos>` comes first and `<eos>` last.",
            (
                partial(framed, before=()),
                partial(framed, after=()),
                partial(framed, before=(), after=()),
            ),
        ),
        Mistake(
            "special-token-spelt-out",
            "you cut a special token into characters.",
            "Joined to a string, `<sos>` is five characters. It has to stay one token. Could you "
            "make the text a list first?",
            (
                partial(framed, before=SOS, after=EOS),
                lambda text, vocabulary: torch.tensor([vocabulary[c] for c in SOS + text + EOS]),
            ),
        ),
        Mistake(
            "special-ids-assumed",
            "a special token gets the same id, whatever the vocabulary says.",
            "Did you type it in? Each vocabulary numbers them in its own way. Where can you look "
            "them up?",
            tuple(
                partial(with_ids, ids=ids)
                for ids in (
                    {SOS: 10, EOS: 11, UNK: 12},
                    {SOS: 10, EOS: 11},
                    {UNK: 12},
                    {SOS: 1, EOS: 2, UNK: 3},
                    {SOS: 1, EOS: 2},
                )
            ),
        ),
        Mistake(
            "token-in-place-of-id",
            "there is text where an integer is needed.",
            "Is a token still among your ids? Each must be looked up, even the special one that "
            "you fall back on.",
            error=r"too many dimensions 'str'|'str' object cannot be interpreted as an integer"
            r"|invalid data type 'str'",
        ),
        Mistake(
            "list-inside-list",
            "there is a list where one integer is needed.",
            "Are the characters' ids a list inside your list? `append` adds its argument as one "
            "item. Which operation joins two lists end to end?",
            error=r"'list' object cannot be interpreted as an integer",
        ),
        Mistake(
            "special-token-misspelt",
            "you looked up a special token that the vocabulary does not have.",
            "They are spelt `<sos>`, `<eos>` and `<unk>`, in small letters and with the brackets.",
            error=r"^KeyError: '(<\w+>|(?i:sos|eos|unk))'$",
        ),
        Mistake(
            "text-split-into-words",
            "you cut the text into words.",
            "The tokens here are characters. A loop over a string gives them one at a time.",
            lambda text, vocabulary: framed("", vocabulary, before=(SOS, *text.split())),
        ),
        Mistake(
            *FLOAT_IDS,
            (
                lambda text, vocabulary: framed(text, vocabulary).float(),
                # What joining on torch.tensor([]) does.
                lambda text, known: framed(text, known) if text else framed(text, known).float(),
            ),
        ),
        Mistake(*IDS_AS_LIST, lambda text, vocabulary: framed(text, vocabulary).tolist()),
    ),
    hints=(
        "Build a Python list in three parts: the start, the characters, the end.",
        "A dict's `get` takes a second argument, which it returns when the key is missing.",
        "Look all three special ids up in the vocabulary, and make the tensor last.",
    ),
)
