"""Names a tensor's axes by their sizes, in runs whose sizes differ."""

from collections.abc import Mapping, Sequence
from itertools import combinations

Sizes = Mapping[str, int]  # those that come first are preferred


def axis_names(shapes: Sequence[tuple[int, ...] | None], sizes: Sequence[Sizes]) -> list[str]:
    """For the first shape: each axis's name, or "" where no one name fits it in every run."""
    first = shapes[0] or ()
    runs = [
        (s, known) for s, known in zip(shapes, sizes, strict=True) if s and len(s) == len(first)
    ]
    names = [name for name in sizes[0] if all(name in known for _, known in runs)]

    def name_of(axis: int) -> str:
        if all(shape[axis] == 1 for shape, _ in runs):
            return ""
        fitting = [n for n in names if all(shape[axis] == known[n] for shape, known in runs)]
        if len(runs) == 1:
            return fitting[0] if len(fitting) == 1 else ""
        # Two names that are equal in runs of different sizes are names for one thing.
        fitting += [
            f"{one}*{other}"
            for one, other in combinations(names, 2)
            if all(shape[axis] == known[one] * known[other] for shape, known in runs)
        ]
        return fitting[0] if fitting else ""

    return [name_of(axis) for axis in range(len(first))]
