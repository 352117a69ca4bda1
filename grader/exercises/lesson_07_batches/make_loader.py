"""Setting up a DataLoader for training or for testing."""

import random
from functools import partial
from typing import Any, NamedTuple

import torch
from torch.utils.data import DataLoader

from grader.checking import general_mistakes
from grader.checking.exercise import Answer, Exercise, Inputs, Mistake, Unusable, altered
from grader.checking.layouts import LAYOUTS, Layout
from grader.exercises import catalogue
from grader.exercises.lesson_07_batches.common import Examples

# Three shuffles of ten examples agree by chance once in 10^13 times.
EPOCHS = 3
FEWEST_EXAMPLES = 10


class Call(NamedTuple):
    examples: Any
    pad_id: Any


def collate(examples: Examples, pad_id: int) -> Call:
    """Stands in for a collate function, and hands back what it was given."""
    return Call(examples, pad_id)


def loader_settings(layout: Layout) -> Inputs:
    batch_size = layout.hidden + 1
    count = FEWEST_EXAMPLES + random.randrange(2)
    count += count % batch_size == 0
    return {
        "dataset": [(torch.randint(10, 20, (1 + i % 2,)), i) for i in range(count)],
        "collate": collate,
        "batch_size": batch_size,
        "pad_id": layout.pad_id,
        "training": layout.directions == 1,
    }


def for_testing(count: int, batch_size: int) -> Inputs:
    dataset = [(torch.tensor([10 + i] * (1 + i % 2)), i) for i in range(count)]
    settings = {"batch_size": batch_size, "pad_id": 3, "training": False}
    return {"dataset": dataset, "collate": collate, **settings}


def labels_in(batch: Any) -> list[int]:
    if not isinstance(batch, Call):
        raise Unusable("Your loader's batches were not made by `collate`.")
    if isinstance(batch.examples, int):
        raise Unusable(f"`collate` was given {batch.examples} in place of its examples.")
    return [label for _, label in batch.examples]


def run_epochs(answer: Answer, **inputs: Any) -> dict[str, Any]:
    loader = answer(*inputs.values())
    if not isinstance(loader, DataLoader):
        raise Unusable(f"Return the DataLoader itself, not a {type(loader).__name__!r}.")
    if loader.num_workers:
        raise Unusable(f"Your loader has num_workers={loader.num_workers}.")
    epochs = [list(loader) for _ in range(EPOCHS)]
    orders = [[label for batch in epoch for label in labels_in(batch)] for epoch in epochs]
    if all(order == sorted(order) for order in orders):
        order = "as given"
    else:
        order = "shuffled once" if all(o == orders[0] for o in orders) else "new in each epoch"
    return {
        "batch sizes": [len(batch.examples) for batch in epochs[0]],
        "different examples seen": len(set(orders[0])),
        "order": order,
        "pad id given to collate": epochs[0][0].pad_id if epochs[0] else None,
    }


def loader_for(dataset: Any, collate: Answer, size: int, pad_id: int, training: bool) -> DataLoader:
    return DataLoader(dataset, size, shuffle=training, collate_fn=partial(collate, pad_id=pad_id))


make_loader = Exercise(
    "make_loader",
    case=loader_settings,
    layouts=(*LAYOUTS[:4], LAYOUTS[5]),
    extra_cases=(partial(for_testing, 3, 1), partial(for_testing, 1, 300)),
    reference=loader_for,
    probe=run_epochs,
    mistakes=(
        general_mistakes.STACK_WITHOUT_PADDING.by(
            error=r"stack expects each tensor to be equal size",
            ask="The default collate function does not pad. Which argument replaces it?",
        ),
        Mistake(
            "pad-id-not-bound",
            "`collate` does not get its `pad_id`.",
            "The loader passes one argument, the examples. The pad id has to be fixed beforehand, "
            "and by name, or it takes the first place.",
            error=r"collate\(\) missing 1 required positional argument: 'pad_id'"
            r"|in place of its examples",
        ),
        Mistake(
            "collate-called-too-soon",
            "your code calls `collate` without a batch from the loader.",
            "The loader needs a function, which it will call once for every batch. How can you "
            "fix one argument of a function without calling it?",
            error=r"'Call' object is not callable"
            r"|collate\(\) missing 1 required positional argument: 'examples'",
        ),
        catalogue.PAD_ID_ASSUMED_ZERO.by(altered(loader_for, "=pad_id", "=0")),
        Mistake(
            "last-batch-dropped",
            "the last, smaller batch is lost.",
            "`drop_last` throws examples away, and nothing here needs batches of equal size.",
            (
                altered(loader_for, "size,", "size, drop_last=True,"),
                altered(loader_for, "size,", "size, drop_last=training,"),
            ),
        ),
        Mistake(
            "workers-in-a-notebook",
            "your loader starts worker processes.",
            "On macOS and Windows they cannot find functions that were defined in a notebook.",
            error=r"^Your loader has num_workers",
        ),
    ),
    hints=(
        "`DataLoader` needs the data set and three named arguments: size, order and collating.",
        "The loader calls its collate function with the examples alone. Fix `pad_id` first.",
        "`partial` fixes an argument by name. `training` is already the bool that `shuffle` wants.",
    ),
)
