"""A Dataset whose targets are its inputs, one step on."""

from string import ascii_lowercase
from typing import Any

import torch

from grader.checking import general_mistakes
from grader.checking.exercise import Answer, Exercise, Inputs, Layout, Mistake, Unusable, altered
from grader.exercises import catalogue
from grader.exercises.lesson_08_names.common import Item, random_names, vocabulary_of
from grader.exercises.shared.vocabularies import EOS, Vocabulary


def names_and_vocabulary(layout: Layout) -> Inputs:
    names = random_names(layout)
    # A character of no name, so that ids worked out again from the names are wrong.
    return {"names": names, "vocabulary": vocabulary_of([*names, "-"])}


def repeated_names_and_letters() -> Inputs:
    names = ["anna", "bob", "anna"]
    return {"names": names, "vocabulary": vocabulary_of([*names, "-"])}


def every_item(answer: Answer, names: list[str], vocabulary: dict[str, int]) -> Any:
    dataset = answer(names, vocabulary)
    if not hasattr(dataset, "__getitem__") or not hasattr(dataset, "__len__"):
        raise Unusable("Your class needs the methods `__len__` and `__getitem__`.")
    if len(dataset) != len(names):
        raise Unusable(f"len(dataset) is {len(dataset)}, for a list of {len(names)}.")
    return [dataset[index] for index in range(len(names))]


def items(names: list[str], vocabulary: Vocabulary) -> list[Item]:
    found, eos = [], vocabulary[EOS]
    for name in names:
        ids = [vocabulary[character] for character in name]
        x, y = map(torch.tensor, ([eos, *ids], [*ids, eos]))
        found.append((x, y, len(x)))
    return found


name_dataset = Exercise(
    "NameDataset",
    case=names_and_vocabulary,
    extra_cases=(repeated_names_and_letters,),
    extremes=True,
    reference=items,
    probe=every_item,
    mistakes=(
        catalogue.TARGETS_NOT_SHIFTED.by(
            altered(items, "[eos, *ids], [*ids, eos]", "ids, ids"),
            altered(items, "[*ids, eos]", "[eos, *ids]"),
            altered(items, "[eos, *ids]", "[*ids, eos]"),
            altered(items, "[eos, *ids], [*ids, eos]", "[[eos, *ids, eos]] * 2"),
        ),
        Mistake(
            "first-letter-not-predicted",
            "`x` does not start with EOS.",
            "Then no step predicts the first letter. What does the model read before it?",
            (
                altered(items, "[eos, *ids], [*ids, eos]", "ids, [*ids[1:], eos]"),
                altered(items, "[eos, *ids], [*ids, eos]", "ids[:-1], ids[1:]"),
            ),
        ),
        Mistake(
            "end-not-predicted",
            "`y` does not end with EOS.",
            "Then the model never learns to stop. What is the target after the last letter?",
            (
                altered(items, "[eos, *ids], [*ids, eos]", "[eos, *ids[:-1]], ids"),
                altered(items, "[*ids, eos]", "ids"),
            ),
        ),
        Mistake(
            "special-token-not-in-vocabulary",
            "you looked up a special token that this vocabulary does not have.",
            "It has no SOS: `<eos>`, in small letters, both starts a name and ends it. The full "
            "stop is only the lesson's way of drawing it.",
            error=r"^KeyError: '(<\w+>|(?i:sos|eos)|\.)'$",
        ),
        Mistake(
            "length-not-the-steps",
            "your `length` is not the number of steps in `x`.",
            "One step predicts EOS. How many steps does a name of two letters take?",
            (altered(items, "len(x)", "len(name)"), altered(items, "len(x)", "len(name) + 2")),
        ),
        Mistake(
            "eos-id-assumed",
            "your EOS id is not the one in `vocabulary`.",
            "The notebook's `EOS` is right only for the dinosaurs. Another list has other ids.",
            (altered(items, "vocabulary[EOS]", "26"), altered(items, "[EOS]", "[EOS] + 1")),
        ),
        Mistake(
            "notebook-vocabulary-used",
            "your ids number a to z from 0, whatever vocabulary you are given.",
            "Those are the dinosaurs' ids. Inside a method, `vocabulary` and `encode` are the "
            "notebook's. Where did `__init__` keep yours?",
            lambda names, _: items(names, vocabulary_of([ascii_lowercase])),
        ),
        catalogue.IDS_AS_LIST.by(altered(items, "torch.tensor", "list")),
        general_mistakes.FLOAT_TOKEN_IDS.by(altered(items, "torch.tensor", "torch.Tensor")),
    ),
    hints=(
        "Look up the id of each character, and of EOS, in `self.vocabulary`.",
        "Put EOS at both ends of the name. `x` and `y` are that sequence, each short of one end.",
    ),
)
