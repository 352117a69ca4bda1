"""What stands in an exercise where its code must not go: the record of what that code gave."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Generic, NoReturn, TypeVar

from grader.base.course import PRIVATE_EXERCISES
from grader.base.errors import UserError

Given = TypeVar("Given")


@dataclass(frozen=True, eq=False)
class Recorded(Generic[Given]):
    """By seed, one entry a case: the inputs of a `case`, or the outcomes of an answer."""

    by_seed: Mapping[int, tuple[Given, ...]]

    def on(self, seed: int) -> tuple[Given, ...]:
        if seed not in self.by_seed:
            raise UserError(
                f"This {PRIVATE_EXERCISES} is the one made for students, which has only the public "
                "cases. Marking needs the one that the instructor wrote."
            )
        return self.by_seed[seed]

    def __call__(self, *_: Any, **__: Any) -> NoReturn:
        raise RuntimeError("This is your instructor's own code, and only its results are here.")
