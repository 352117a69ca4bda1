"""Mind the Pad: checks for the course's exercises, and an audit for anyone's model."""

import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from grader.auditing import audit
    from grader.checking.verdict import CheckFailed
    from grader.questions.papers import exam
    from grader.student.practising import practice
    from grader.student.session import check, hint, hold_back, ready, solution, trace

__all__ = ["CheckFailed", "audit", "check", "hint", "hold_back", "ready", "solution", "trace"]
__all__ += ["exam", "practice"]

# Loaded on first use, so that the command line starts without torch.
_HOMES = {
    "audit": "grader.auditing",
    "CheckFailed": "grader.checking.verdict",
    "exam": "grader.questions.papers",
    "practice": "grader.student.practising",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'grader' has no attribute {name!r}")
    return getattr(import_module(_HOMES.get(name, "grader.student.session")), name)


def __dir__() -> list[str]:
    return __all__


if "IPython" in sys.modules:
    import_module("grader.student.kernel").install()
