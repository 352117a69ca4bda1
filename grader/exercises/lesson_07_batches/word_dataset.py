"""A Dataset of words and labels."""

import random
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from grader.checking.exercise import Answer, Exercise, Inputs, Mistake
from grader.checking.layouts import Layout
from grader.exercises.lesson_01_embedding.encode_tokens import encoded
from grader.exercises.lesson_01_embedding.vocabularies import PAD, Vocabulary
from grader.exercises.lesson_07_batches.encode_text import framed
from grader.exercises.lesson_07_batches.shared import (
    EOS,
    FLOAT_IDS,
    IDS_AS_LIST,
    NOT_KEPT_ON_SELF,
    SOS,
    UNK,
    distinct_labels,
    letters_and_specials,
    letters_of,
)


def labelled_words(layout: Layout) -> Inputs:
    vocabulary = letters_and_specials(layout)
    words = ["".join(random.choices(letters_of(vocabulary), k=n)) for n in layout.lengths]
    if layout.batch > 4:
        words[-1] = words[0]  # a dict from word to label would lose one of them
    return {"words": words, "labels": distinct_labels(layout.batch), "vocabulary": vocabulary}


def capitals_and_large_ids() -> Inputs:
    vocabulary = {"o": 300, "x": 70001, "O": 0, " ": 5, PAD: 1, SOS: 2, EOS: 3, UNK: 4}
    return {"words": ["Ox", "ox ", "oo"], "labels": [0, 1000, 0], "vocabulary": vocabulary}


def read_everything(
    answer: Answer, words: list[str], labels: list[int], vocabulary: Vocabulary
) -> dict[str, Any]:
    dataset = answer(words, labels, vocabulary)
    size = len(dataset)
    # Backwards and then forwards, since a shuffling loader asks in any order, epoch after epoch.
    indices = range(len(words))
    first = [dataset[index] for index in reversed(indices)][::-1]
    return {"len": size, "items": first, "items read again": [dataset[i] for i in indices]}


@dataclass
class Words:
    """The right data set, unless `item` or `size` says otherwise."""

    words: list[str]
    labels: list[int]
    vocabulary: Vocabulary
    item: Callable[["Words", int], Any] = lambda data, i: (data.ids(i), data.labels[i])
    size: Callable[["Words"], int] = lambda data: len(data.words)

    def ids(self, index: int) -> Tensor:
        return encoded(self.words[index], self.vocabulary)

    def padded_ids(self, index: int, pad_id: int) -> Tensor:
        lacking = max(map(len, self.words)) - len(self.words[index])
        return F.pad(self.ids(index), (0, lacking), value=pad_id)

    def __len__(self) -> int:
        return self.size(self)

    def __getitem__(self, index: int) -> Any:
        return self.item(self, index)


def with_item(*items: Callable[[Words, int], Any]) -> tuple[Answer, ...]:
    return tuple(partial(Words, item=item) for item in items)


def with_ids(*ways: Callable[[Words, int], Any]) -> tuple[Answer, ...]:
    def labelled(ids: Callable[[Words, int], Any], data: Words, index: int) -> tuple[Any, int]:
        return ids(data, index), data.labels[index]

    return with_item(*(partial(labelled, way) for way in ways))


word_dataset = Exercise(
    "WordDataset",
    case=labelled_words,
    extra_cases=(capitals_and_large_ids,),
    extremes=True,
    reference=Words,
    probe=read_everything,
    mistakes=(
        Mistake(
            "padded-in-the-dataset",
            "you pad every word to the longest in the data set.",
            "That hides each word's length, and makes every batch as wide as the worst one. "
            "Padding waits until a batch's members are known.",
            with_ids(
                lambda data, i: data.padded_ids(i, data.vocabulary[PAD]),
                lambda data, i: data.padded_ids(i, 0),
            ),
        ),
        Mistake(
            "word-not-encoded",
            "your item holds the word as text.",
            "A batch is made from tensors. Which of the three arguments turns letters into ids?",
            with_ids(lambda data, i: data.words[i], lambda data, i: list(data.words[i])),
        ),
        Mistake(
            "whole-word-looked-up",
            "you looked up a key of several letters, and it is not there.",
            "Was it a whole word? The tokens here are letters, so a word has an id for each of "
            "them.",
            error=r"^KeyError: '[a-z]{2,}'$",
        ),
        Mistake(
            "special-tokens-added",
            "you added the start and end tokens.",
            "This data set is for a model that only reads, so it wants the letters alone.",
            with_ids(lambda data, i: framed(data.words[i], data.vocabulary)),
        ),
        Mistake(*IDS_AS_LIST, with_ids(lambda data, i: data.ids(i).tolist())),
        Mistake(*FLOAT_IDS, with_ids(lambda data, i: data.ids(i).float())),
        Mistake(
            "item-not-ids-and-label",
            "your item is not the pair `(ids, label)`.",
            "It holds those two, in that order, and nothing else. The collate function will "
            "measure the lengths.",
            with_item(
                lambda data, i: data.ids(i),
                lambda data, i: (data.labels[i], data.ids(i)),
                lambda data, i: (data.ids(i), data.labels[i], len(data.words[i])),
                lambda data, i: (data.ids(i), len(data.words[i]), data.labels[i]),
            ),
        ),
        Mistake(
            "label-not-the-words-own",
            "the label in your item is not that word's own.",
            "Word `index` goes with label `index`, and with no other, even if a word is repeated.",
            with_item(
                lambda data, i: (data.ids(i), data.labels),
                lambda data, i: (data.ids(i), torch.tensor(data.labels)),
                lambda data, i: (data.ids(i), i),
                lambda data, i: (data.ids(i), data.labels[data.words.index(data.words[i])]),
            ),
        ),
        Mistake(
            "len-not-the-examples",
            "`len` of your data set is not its number of examples.",
            "The loader asks for every index from 0 up to, but not including, that number. "
            "What should it count?",
            (
                partial(Words, size=lambda data: len(data.vocabulary)),
                partial(Words, size=lambda data: len(data.words) - 1),
                partial(Words, size=lambda data: sum(map(len, data.words))),
                partial(Words, size=lambda data: max(map(len, data.words))),
            ),
        ),
        Mistake(
            "dataset-method-missing",
            "your class lacks `__len__` or `__getitem__`.",
            "Python looks for exactly those names, with two underscores on each side.",
            error=r"'WordDataset' (has no len|object is not subscriptable)"
            r"|should implement __getitem__",
        ),
        NOT_KEPT_ON_SELF,
    ),
    hints=(
        "`__init__` only has to keep its three arguments on `self`, for the other methods to use.",
        "`__getitem__` deals with one word: pick it, and its label, by the index.",
        "Look up each letter of that word, and make a tensor of the ids. Do not pad it.",
    ),
)
