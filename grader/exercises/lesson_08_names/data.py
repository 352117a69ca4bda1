"""From a list of names to padded batches."""

import random
from dataclasses import replace
from functools import partial
from itertools import cycle, islice
from string import ascii_lowercase
from typing import Any

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from grader.checking.exercise import Answer, Exercise, Inputs, Mistake, Unusable
from grader.checking.layouts import Layout
from grader.exercises.lesson_01_embedding.vocabularies import PAD, numbered
from grader.exercises.lesson_02_padding import pad_one_by_one
from grader.exercises.lesson_07_batches.shared import EOS, FLOAT_IDS, TIME_MAJOR, followed_by

Item = tuple[Tensor, Tensor, int]


def random_names(layout: Layout) -> list[str]:
    """No two neighbouring letters are equal, so that a missing shift always shows."""
    alphabet = random.sample(ascii_lowercase, min(max(layout.width, layout.classes), 20))
    orders = [random.sample(alphabet, len(alphabet)) for _ in layout.lengths]
    return ["".join(islice(cycle(o), n)) for o, n in zip(orders, layout.lengths, strict=True)]


# name_vocabulary


def characters(names: list[str]) -> list[str]:
    return sorted({character for name in names for character in name})


def vocabulary_of(names: list[str]) -> dict[str, int]:
    return numbered([*characters(names), EOS, PAD])


name_vocabulary = Exercise(
    "name_vocabulary",
    case=lambda layout: {"names": random_names(layout)},
    extra_cases=(
        lambda: {"names": ["zoë", "mary-ann", "de la rue", "o'neil"]},
        lambda: {"names": ["Anna", "R2.d2", "Anna"]},
    ),
    extremes=True,
    reference=vocabulary_of,
    mistakes=(
        Mistake(
            "characters-not-sorted",
            "your characters are not in sorted order.",
            "A set's order changes from one run of Python to the next, and the order of first "
            "sight changes with the list's. A saved model needs the same ids every time.",
            (
                lambda names: numbered([*set("".join(names)), EOS, PAD]),
                lambda names: numbered([*dict.fromkeys("".join(names)), EOS, PAD]),
            ),
        ),
        Mistake(
            "special-tokens-not-last",
            "the special tokens are not the last two, with PAD at the very end.",
            "Leaving PAD without a logit works only if no class comes after it. If you sort, do "
            "that before you add them: `<` sorts ahead of the letters.",
            (
                lambda names: numbered([*characters(names), PAD, EOS]),
                lambda names: numbered([PAD, EOS, *characters(names)]),
                lambda names: numbered([EOS, PAD, *characters(names)]),
                lambda names: numbered([PAD, *characters(names), EOS]),
                lambda names: numbered(sorted([*characters(names), EOS, PAD])),
            ),
        ),
        Mistake(
            "special-tokens-missing",
            'your vocabulary lacks `"<eos>"` or `"<pad>"`.',
            "Neither occurs in a name, so you must add them, spelt as in the statement.",
            (
                lambda names: numbered(characters(names)),
                lambda names: numbered([*characters(names), EOS]),
                lambda names: numbered([*characters(names), PAD]),
                lambda names: numbered([*characters(names), "<EOS>", "<PAD>"]),
                lambda names: numbered([*characters(names), "EOS", "PAD"]),
            ),
        ),
        Mistake(
            "pad-shares-real-id",
            "EOS and PAD have the same id.",
            "A loss that ignores PAD would then never teach the model to stop. Each needs its own.",
            lambda names: vocabulary_of(names) | {PAD: len(characters(names))},
        ),
        Mistake(
            "ids-not-consecutive",
            "your ids do not run 0, 1, 2 and so on without a gap.",
            "Each id is a row of the embedding. Do you start from 0, number each character only "
            "once, and give EOS the very next id?",
            (
                lambda names: numbered([*characters(names), EOS, PAD], 1),
                lambda names: numbered([*sorted("".join(names)), EOS, PAD]),
                lambda n: numbered(characters(n)) | numbered([EOS, PAD], len(characters(n)) + 1),
            ),
        ),
        Mistake(
            "alphabet-assumed",
            "your vocabulary does not follow the characters that these names use.",
            "Do you assume the letters a to z? Another list may use fewer characters, or others. "
            "Take them, and their number, from `names` as it is.",
            (
                lambda names: numbered([*ascii_lowercase, EOS, PAD]),
                lambda names: numbered(characters(names)) | numbered([EOS, PAD], 26),
                lambda names: numbered([*filter(str.isalpha, characters(names)), EOS, PAD]),
            ),
        ),
        Mistake(
            "separator-in-vocabulary",
            "your vocabulary has a character that is in no name.",
            "Did you use `join`? It puts its string between the names. What should that string be?",
            (
                lambda names: vocabulary_of([" ".join(names)]),
                lambda names: vocabulary_of(["\n".join(names)]),
            ),
        ),
        Mistake(
            "names-as-tokens",
            "you numbered whole names.",
            "This model's tokens are characters. How can you collect those of all the names?",
            lambda names: numbered([*sorted(set(names)), EOS, PAD]),
        ),
        Mistake(
            "vocabulary-reversed",
            "your dict goes from ids to tokens.",
            "Encoding looks a token up, so the tokens must be the keys.",
            lambda names: dict(enumerate(vocabulary_of(names))),
        ),
    ),
    hints=(
        "Join the names into one string. A set keeps each of its characters once.",
        "Sort those, put the two special tokens after them, and number the lot with `enumerate`.",
    ),
)


# NameDataset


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


def dataset_of(frame: Answer, length: Answer = len, convert: Answer = torch.tensor) -> Answer:
    """A data set whose x and y are `frame(ids, eos_id)`, and whose length is `length(x)`."""

    def build(names: list[str], vocabulary: dict[str, int]) -> list[Any]:
        pairs = (frame([vocabulary[c] for c in name], vocabulary[EOS]) for name in names)
        return [(convert(x), convert(y), length(x)) for x, y in pairs]

    return build


def one_step_apart(ids: list[int], eos: int) -> tuple[list[int], list[int]]:
    return [eos, *ids], [*ids, eos]


def _one_short(x: list[int]) -> int:
    return len(x) - 1


_right_dataset = dataset_of(one_step_apart)

name_dataset = Exercise(
    "NameDataset",
    case=names_and_vocabulary,
    extra_cases=(repeated_names_and_letters,),
    extremes=True,
    reference=_right_dataset,
    probe=every_item,
    mistakes=(
        Mistake(
            "targets-not-shifted",
            "each target is the token that was just read.",
            "A model can score perfectly on that by copying. At the step that reads a name's first "
            "letter, what should it predict?",
            (
                dataset_of(lambda ids, eos: (ids, ids)),
                dataset_of(lambda ids, eos: ([eos, *ids],) * 2),
                dataset_of(lambda ids, eos: ([*ids, eos],) * 2),
                dataset_of(lambda ids, eos: ([eos, *ids, eos],) * 2),
                dataset_of(lambda ids, eos: ([eos, *ids, eos],) * 2, _one_short),
            ),
        ),
        Mistake(
            "targets-shifted-backwards",
            "`x` and `y` have changed places.",
            "Each target is now the token before the one just read. Which should start with EOS?",
            dataset_of(lambda ids, eos: ([*ids, eos], [eos, *ids])),
        ),
        Mistake(
            "first-letter-not-predicted",
            "`x` does not start with EOS.",
            "Then no step predicts the first letter, and sampling has nothing to start from. "
            "What does the model read before it?",
            (
                dataset_of(lambda ids, eos: (ids, [*ids[1:], eos])),
                dataset_of(lambda ids, eos: (ids[:-1], ids[1:])),
            ),
        ),
        Mistake(
            "end-not-predicted",
            "`y` does not end with EOS.",
            "Then the model never learns to stop. What is the target after the last letter?",
            (
                dataset_of(lambda ids, eos: ([eos, *ids[:-1]], ids)),
                dataset_of(lambda ids, eos: ([eos, *ids], ids)),
            ),
        ),
        Mistake(
            "eos-at-both-ends",
            "one of `x` and `y` has EOS at both ends.",
            "It is then a step longer than the other. The last EOS is never read, and the first "
            "is never predicted.",
            (
                dataset_of(lambda ids, eos: ([eos, *ids, eos], [*ids, eos])),
                dataset_of(lambda ids, eos: ([eos, *ids, eos], [*ids, eos]), _one_short),
                dataset_of(lambda ids, eos: ([eos, *ids], [eos, *ids, eos])),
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
            "Packing cuts each row at its length, and the last step is the one that predicts EOS. "
            "How many steps does a name of two letters take?",
            (
                dataset_of(one_step_apart, _one_short),
                dataset_of(one_step_apart, lambda x: len(x) + 1),
            ),
        ),
        Mistake(
            "length-not-returned",
            "your items are pairs.",
            "`x` and `y` are right. The length goes with them, as a third part.",
            lambda names, vocabulary: [item[:2] for item in _right_dataset(names, vocabulary)],
        ),
        Mistake(
            "eos-id-assumed",
            "your EOS id is not the one in `vocabulary`.",
            "Do you look it up there? Another list has other ids, and the notebook's `EOS` is "
            "right only for the dinosaurs.",
            (
                dataset_of(lambda ids, eos: one_step_apart(ids, 26)),
                dataset_of(lambda ids, eos: one_step_apart(ids, eos + 1)),
            ),
        ),
        Mistake(
            "notebook-vocabulary-used",
            "your ids number a to z from 0, whatever vocabulary you are given.",
            "Those are the dinosaurs' ids. Inside a method, `vocabulary` and `encode` are the "
            "notebook's. Where did `__init__` keep yours?",
            lambda names, _: _right_dataset(names, vocabulary_of([ascii_lowercase])),
        ),
        Mistake(
            "ids-as-lists",
            "`x` and `y` are Python lists or tuples.",
            "The values are right. `pad_sequence` will need tensors.",
            dataset_of(one_step_apart, convert=list),
        ),
        Mistake(
            *FLOAT_IDS,
            dataset_of(one_step_apart, convert=torch.Tensor),
        ),
        Mistake(
            "dataset-length-wrong",
            "`len(dataset)` is not the number of names.",
            "A `DataLoader` asks for every index below it. Which list do you measure?",
            error=r"^len\(dataset\) is",
        ),
    ),
    hints=(
        "Look up the id of each character, and of EOS, in `self.vocabulary`.",
        "Put EOS at both ends of the name. `x` and `y` are that sequence, each short of one end.",
    ),
)


# collate_names


def items_and_pad_id(layout: Layout) -> Inputs:
    """As in the lesson, EOS and PAD come after the letters, and 0 is a letter."""
    eos_id, pad_id = layout.classes - 1, layout.classes
    letters = replace(layout, classes=eos_id, pad_id=pad_id).sequences()
    pairs = (one_step_apart(row.tolist(), eos_id) for row in letters)
    return {
        "items": [(torch.tensor(x), torch.tensor(y), len(x)) for x, y in pairs],
        "pad_id": pad_id,
    }


def collate_one_by_one(items: list[Item], pad_id: int) -> tuple[Tensor, Tensor, Tensor]:
    x, lengths = pad_one_by_one([item[0] for item in items], pad_id)
    return x, pad_one_by_one([item[1] for item in items], pad_id)[0], lengths


collated = partial(followed_by, start=collate_one_by_one)


def filled_with(fillers: Answer) -> Answer:
    """An answer that pads x and y with the two ids `fillers(pad_id)`."""

    def answer(items: list[Item], pad_id: int) -> tuple[Tensor, ...]:
        for_x, for_y = fillers(pad_id)
        return collate_one_by_one(items, for_x)[0], *collate_one_by_one(items, for_y)[1:]

    return answer


def padded_in_front(items: list[Item], pad_id: int) -> tuple[Tensor, ...]:
    xs, ys, lengths = zip(*items, strict=True)
    x, y = (pad_sequence(list(rows), True, pad_id, "left") for rows in (xs, ys))
    return x, y, torch.tensor(lengths)


collate_names = Exercise(
    "collate_names",
    case=items_and_pad_id,
    extremes=True,
    reference=collate_one_by_one,
    axes={"result[0]": "B T", "result[1]": "B T", "result[2]": "B"},
    mistakes=(
        Mistake(
            "pad-id-assumed-zero",
            "you filled `x` or `y` with 0.",
            "Here 0 is a letter, so the padding would be taught as text. Does `pad_id` reach both?",
            (
                filled_with(lambda pad_id: (0, 0)),
                filled_with(lambda pad_id: (pad_id, 0)),
                filled_with(lambda pad_id: (0, pad_id)),
            ),
        ),
        Mistake(
            "pad-id-not-used",
            "the padding of `x` or `y` holds an id other than `pad_id`.",
            "The model and the loss look for `pad_id`, and that depends on the list of names.",
            (filled_with(lambda pad_id: (27, 27)), filled_with(lambda pad_id: (pad_id, -100))),
        ),
        Mistake(
            *TIME_MAJOR,
            (
                collated(lambda x, y, n: (x.T, y.T, n)),
                collated(lambda x, y, n: (x, y.T, n)),
                lambda items, pad_id: collated(lambda x, y, n: (x.T, y.T, n))(items, 0),
            ),
        ),
        Mistake(
            "lengths-after-padding",
            "every length is the padded width.",
            "Once padded, all rows are equally long. What does each item already carry?",
            collated(lambda x, y, n: (x, y, torch.full_like(n, x.size(1)))),
        ),
        Mistake(
            "lengths-as-list",
            "your lengths are a Python list or tuple.",
            "The values are right. The model and the training loop expect a tensor.",
            collated(lambda x, y, n: (x, y, n.tolist())),
        ),
        Mistake(
            "lengths-not-returned",
            "you returned `x` and `y` alone.",
            "The model needs the lengths to pack with. Return all three.",
            collated(lambda x, y, n: (x, y)),
        ),
        Mistake(
            "targets-not-shifted",
            "your `x` and `y` hold the same ids.",
            "Each target is then the token just read. Which part of the items went into each?",
            (collated(lambda x, y, n: (x, x, n)), collated(lambda x, y, n: (y, y, n))),
        ),
        Mistake(
            "results-swapped",
            "the three results are right, but in the wrong order.",
            "They go in the same order as the parts of an item.",
            (collated(lambda x, y, n: (y, x, n)), collated(lambda x, y, n: (x, n, y))),
        ),
        Mistake(
            *FLOAT_IDS,
            collated(lambda x, y, n: (x.float(), y.float(), n)),
        ),
        Mistake(
            "padded-on-the-left",
            "you put the padding in front.",
            "Packing expects every row to start in column 0.",
            padded_in_front,
        ),
        Mistake(
            "order-not-restored",
            "your rows are sorted by length.",
            "Packing can sort for itself, so keep the order that you were given.",
            lambda items, p: collate_one_by_one(sorted(items, key=lambda item: -item[2]), p),
        ),
    ),
    hints=(
        "First regroup: from a list of triples to all the `x`, all the `y` and all the lengths.",
        "`zip(*items)` does the regrouping. Then pad twice, in the same way.",
    ),
)
