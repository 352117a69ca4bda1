"""The target vocabulary of a case. Its special ids are the course's only when padding is 0."""

import inspect
import random

from grader.checking.exercise import Answer
from grader.checking.layouts import Layout

# Room for SOS, EOS, and two ordinary ids above them that a scripted model keeps for itself.
_MORE_CLASSES = 4


def target_classes(layout: Layout) -> int:
    return layout.classes + _MORE_CLASSES


def special_ids(layout: Layout) -> dict[str, int]:
    return {"sos_id": layout.pad_id + 1, "eos_id": layout.pad_id + 2, "pad_id": layout.pad_id}


def fixing(answer: Answer, **fixed: int) -> Answer:
    """`answer`, with these numbers typed in where it should use the arguments of those names."""
    signature = inspect.signature(answer)
    return lambda *given: answer(**signature.bind(*given).arguments | fixed)


def ordinary_ids(layout: Layout, count: int) -> list[int]:
    """No two neighbours are equal. The last is 0, unless 0 pads."""
    special = special_ids(layout).values()
    choices = [i for i in range(target_classes(layout) - 2) if i not in special]
    row = [0 if layout.pad_id else random.choice(choices)]
    while len(row) < count:
        row.insert(0, random.choice([i for i in choices if i != row[0]]))
    return row[:count]
