"""Setting up a DataLoader for training or for testing."""

import random
from functools import partial
from typing import Any, NamedTuple

import torch
from torch.utils.data import DataLoader

from grader.checking.exercise import Answer, Exercise, Inputs, Mistake, Unusable
from grader.checking.layouts import LAYOUTS, Layout
from grader.exercises.lesson_07_batches.collate_words import Examples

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


def loader_for(
    dataset: Any, collate: Answer, batch_size: int, pad_id: int, training: bool, **changes: Any
) -> DataLoader:
    settings: dict[str, Any] = {"batch_size": batch_size, "shuffle": training, **changes}
    return DataLoader(dataset, collate_fn=partial(collate, pad_id=pad_id), **settings)


def shuffled_once(dataset: Examples, *rest: Any) -> DataLoader:
    order = random.sample(dataset, len(dataset)) if rest[-1] else dataset
    return loader_for(order, *rest, shuffle=False)


def of_size(size: int, dataset: Examples, collate: Answer, _: int, *rest: Any) -> DataLoader:
    return loader_for(dataset, collate, size, *rest)


make_loader = Exercise(
    "make_loader",
    case=loader_settings,
    layouts=(*LAYOUTS[:4], LAYOUTS[5]),
    extra_cases=(partial(for_testing, 3, 1), partial(for_testing, 1, 300)),
    reference=loader_for,
    probe=run_epochs,
    mistakes=(
        Mistake(
            "stack-without-padding",
            "your loader stacks examples of different lengths without padding them.",
            "The default collate function does that. Which argument of `DataLoader` replaces it? "
            "Give it by name.",
            lambda dataset, collate, batch_size, *_: DataLoader(dataset, batch_size),
            error=r"stack expects each tensor to be equal size",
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
        Mistake(
            "collate-not-used",
            "your loader's batches are not what `collate` returns.",
            "Do you use the argument `collate`, or a function from the notebook? Each kind of "
            "data has its own.",
            error=r"batches were not made by `collate`",
        ),
        Mistake(
            "pad-id-assumed-zero",
            "you gave `collate` the pad id 0, whatever `pad_id` is.",
            "In many vocabularies 0 is a real token. Where does your code use `pad_id`?",
            lambda data, collate, size, _, training: loader_for(data, collate, size, 0, training),
        ),
        Mistake(
            "shuffle-ignores-training",
            "your loader shuffles at the wrong times.",
            "Training needs a new order in each epoch. Testing needs the order given, so that the "
            "results line up with the examples. Which argument tells you which this is?",
            (
                partial(loader_for, shuffle=True),
                partial(loader_for, shuffle=False),
                lambda *given: loader_for(*given, shuffle=not given[-1]),
            ),
        ),
        Mistake(
            "shuffled-only-once",
            "every epoch has the same shuffled order.",
            "So the same examples always meet. The loader can shuffle afresh for you.",
            shuffled_once,
        ),
        Mistake(
            "last-batch-dropped",
            "the last, smaller batch is lost.",
            "Did you set `drop_last`? It throws those examples away, and a test score then "
            "depends on the batch size. Nothing in this course needs batches of equal size.",
            (
                partial(loader_for, drop_last=True),
                partial(loader_for, drop_last=True, shuffle=True),
                partial(loader_for, drop_last=True, shuffle=False),
                lambda *given: loader_for(*given, drop_last=given[-1]),
                lambda *given: loader_for(*given, drop_last=not given[-1]),
            ),
        ),
        Mistake(
            "batch-size-ignored",
            "your loader does not use `batch_size`.",
            "Unless it is told, a loader makes batches of one.",
            (partial(of_size, 1), partial(of_size, 2)),
        ),
        Mistake(
            "loader-argument-unknown",
            "you gave `DataLoader` an argument that it does not have.",
            "It knows nothing of padding or training. Its names for the three settings are "
            "`batch_size`, `shuffle` and `collate_fn`.",
            error=r"DataLoader.__init__\(\) got an unexpected keyword argument",
        ),
        Mistake(
            "workers-in-a-notebook",
            "your loader starts worker processes.",
            "On macOS and Windows they cannot find functions that were defined in a notebook. "
            "Leave `num_workers` at 0.",
            error=r"^Your loader has num_workers",
        ),
        Mistake(
            "loader-not-returned",
            "what you returned is not a `DataLoader`.",
            "A loader can be gone through again for each epoch. A list of its batches is always "
            "the same, and an iterator works only once.",
            error=r"^Return the DataLoader itself",
        ),
    ),
    hints=(
        "`DataLoader` needs the data set and three named arguments: size, order and collating.",
        "The loader calls its collate function with the examples alone. Fix `pad_id` first.",
        "`partial` fixes an argument by name. `training` is already the bool that `shuffle` wants.",
    ),
)
