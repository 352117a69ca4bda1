"""A Dataset of words and labels."""

import random
from dataclasses import dataclass
from typing import Any

from torch import Tensor

from grader.checking import general_mistakes
from grader.checking.exercise import Answer, Exercise, Inputs, Layout, Mistake, altered
from grader.exercises import catalogue
from grader.exercises.lesson_07_batches import common
from grader.exercises.shared.vocabularies import EOS, PAD, SOS, UNK, Vocabulary, encoded


def labelled_words(layout: Layout) -> Inputs:
    vocabulary = common.letters_and_specials(layout)
    words = ["".join(random.choices(common.letters_of(vocabulary), k=n)) for n in layout.lengths]
    if layout.batch > 4:
        words[-1] = words[0]  # a dict from word to label would lose one of them
    labels = common.distinct_labels(layout.batch)
    return {"words": words, "labels": labels, "vocabulary": vocabulary}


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
    words: list[str]
    labels: list[int]
    vocabulary: Vocabulary

    def __len__(self) -> int:
        return len(self.words)

    def __getitem__(self, index: int) -> tuple[Tensor, int]:
        word = self.words[index]
        ids = encoded(word, self.vocabulary)
        return ids, self.labels[index]


LACKING = "(max(map(len, self.words)) - len(word))"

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
            (
                altered(Words, "(word,", f"([*word] + [PAD] * {LACKING},"),
                altered(Words, "ids,", f"ids.new_tensor([*ids] + [0] * {LACKING}),"),
            ),
        ),
        Mistake(
            "whole-word-looked-up",
            "you looked up a key of several letters, and it is not there.",
            "Was it a whole word? The tokens here are letters, and each has its own id.",
            error=r"^KeyError: '[a-z]{2,}'$",
        ),
        Mistake(
            "special-tokens-added",
            "you added the start and end tokens.",
            "This data set is for a model that only reads, so it wants the letters alone.",
            altered(Words, "(word,", "([SOS, *word, EOS],"),
        ),
        catalogue.IDS_AS_LIST.by(altered(Words, "ids,", "ids.tolist(),")),
        general_mistakes.FLOAT_TOKEN_IDS.by(altered(Words, "ids,", "ids.float(),")),
        common.NOT_KEPT_ON_SELF,
    ),
    hints=(
        "`__init__` only has to keep its three arguments on `self`, for the other methods to use.",
        "`__getitem__` deals with one word: pick it, and its label, by the index.",
        "Look up each letter of that word, and make a tensor of the ids. Do not pad it.",
    ),
)
