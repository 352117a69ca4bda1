"""What a code exercise is: cases, a plainly right reference, known mistakes and hints."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from torch import Tensor

from grader.checking.alterations import Altered, altered
from grader.checking.layouts import LAYOUTS, Layout
from grader.tracing.batches import real_slots

# All that an exercise's file needs, from one place.
__all__ = ["LAYOUTS", "Altered", "Answer", "Exercise", "Inputs", "Layout", "Mistake", "Unusable"]
__all__ += ["altered", "call_with_inputs"]

Inputs = dict[str, Any]
Answer = Callable[..., Any]
Wrong = Answer | Altered


@dataclass(frozen=True, eq=False)
class Mistake:
    """A wrong answer that people really write, and what to tell them.

    It is named when an answer behaves like one of `wrong` on every case, or raises an exception
    whose "Type: message" the regular expression `error` finds. Where that message has other causes
    too, `site` must also be found in the expression that raised it.
    """

    id: str
    what: str  # finishes the line "✗ exercise_id: ..."; only what the behaviour proves
    why: str  # why people make it, and a question to think about; never the code
    wrong: Wrong | tuple[Wrong, ...] = ()
    error: str = ""
    site: str = ""
    lesson: str = ""  # the number of the one that teaches it
    ask: str = ""  # a question that suits one exercise only

    def by(self, *wrong: Wrong, error: str = "", site: str = "", ask: str = "") -> "Mistake":
        """This mistake, as it is made in one exercise."""
        pattern: dict[str, Any] = {"error": error, "site": site} if error else {}
        return replace(self, wrong=wrong, ask=ask, **pattern)

    @cached_property
    def implementations(self) -> tuple[Answer, ...]:
        given = self.wrong if isinstance(self.wrong, tuple) else (self.wrong,)
        return tuple(wrong.build() if isinstance(wrong, Altered) else wrong for wrong in given)

    @property
    def advice(self) -> str:
        taught = f"Lesson {self.lesson} has more on this." if self.lesson else ""
        return " ".join(filter(None, (self.why, self.ask, taught)))


class Unusable(Exception):
    """Raised by a probe, with a sentence for the student, when it cannot use their answer."""


def call_with_inputs(answer: Answer, **inputs: Any) -> Any:
    return answer(*inputs.values())


@dataclass(frozen=True, eq=False)
class Exercise:
    """One code exercise. docs/writing-a-lesson.md describes each field."""

    id: str
    case: Callable[[Layout], Inputs]
    reference: Answer
    hints: tuple[str, ...]
    mistakes: tuple[Mistake, ...] = ()
    axes: Mapping[str, str] = field(default_factory=dict)
    layouts: Sequence[Layout] = LAYOUTS
    extra_cases: tuple[Callable[[], Inputs], ...] = ()
    probe: Callable[..., Any] = call_with_inputs
    no_loop: bool = False
    gradients: bool = True
    may_change: tuple[str, ...] = ()
    script: bool = False
    extremes: bool = False
    find_padding: Callable[[Inputs], dict[str, Tensor]] | None = None  # where names cannot tell

    @property
    def input_axes(self) -> dict[str, list[str]]:
        return {name: names.split() for name, names in self.axes.items()}

    def real_slots(self, inputs: Inputs) -> dict[str, Tensor]:
        """For each axis of steps whose padding is known: `(B, size)`, True at the real slots."""
        if self.find_padding:
            return self.find_padding(inputs)
        return real_slots(inputs, self.input_axes)
