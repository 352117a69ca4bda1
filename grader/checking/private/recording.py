"""Exercises and quizzes with their answers taken out, and the file that carries them."""

import base64
import zlib
from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from typing import Any

from grader.base.errors import UserError
from grader.checking.cases import PUBLIC_SEED, cases_of
from grader.checking.diagnose import known_outcome
from grader.checking.exercise import Answer, Exercise, Mistake
from grader.checking.isolation import isolated
from grader.checking.observe import Outcome, Record
from grader.checking.private.rebuilding import unpacked
from grader.checking.quiz import Choice, Matching, Option, Pair, Quiz
from grader.checking.recorded import Recorded
from grader.checking.verdict import Verdict

FORMAT = 1
_NEWER = "A newer version of the course made this file. Install that version."
_FILE = '''"""Your instructor's own exercises: their inputs, and what is expected for each.

`mindthepad release` made this file. Keep it beside the notebook, as it is.
"""

try:
    from grader.checking.private.recording import restored
except ImportError as error:
    raise ImportError("{newer}") from error

RECORDED = """
{content}"""
globals().update(restored({format}, RECORDED))
'''


@dataclass(frozen=True, eq=False, kw_only=True)
class KeylessQuiz(Quiz):
    """It can tell only whether an answer is given, and can be read."""

    blank: str
    letters: int = 0  # how many there are to choose from
    terms: tuple[str, ...] = ()

    def statement(self) -> str:
        return self.question

    def empty_answer(self) -> str:
        return self.blank

    def right_answer(self) -> str:
        raise UserError(f"Your instructor holds back the answer to {self.id}.")

    def mark(self, given: Any) -> tuple[bool, str, str]:
        if self.terms:
            pairs = tuple(Pair(term, term, "") for term in self.terms)
            Matching(id="", question="", pairs=pairs).mark(given)
        elif self.letters:
            Choice(id="", question="", options=(Option("", ""),) * self.letters).mark(given)
        return False, "", ""

    def judge(self, given: Any, *, hold_back: bool = False) -> Verdict:
        return super().judge(given, hold_back=True)


def without_key(quiz: Quiz) -> KeylessQuiz:
    # The order of a Matching's terms says which letter each has.
    terms = sorted(pair.term for pair in quiz.pairs) if isinstance(quiz, Matching) else []
    return KeylessQuiz(
        id=quiz.id,
        question=quiz.statement(),
        hints=quiz.hints,
        blank="" if terms else quiz.empty_answer(),
        letters=len(quiz.options) if isinstance(quiz, Choice) else 0,
        terms=tuple(terms),
    )


def recorded(exercise: Exercise, seeds: Iterable[int], *, with_mistakes: bool) -> dict[str, Any]:
    """Its fields, with the inputs for those seeds. Outcomes are only ever the public seed's."""
    kept = _fields(Exercise, exercise)
    kept["case"] = {seed: cases_of(exercise, seed) for seed in (PUBLIC_SEED, *seeds)}
    kept["extra_cases"] = len(exercise.extra_cases)
    kept["reference"] = _outcomes(exercise, exercise.reference)
    kept["mistakes"] = [
        _fields(Mistake, mistake)
        | {"wrong": [_outcomes(exercise, wrong) for wrong in mistake.implementations]}
        for mistake in (exercise.mistakes if with_mistakes else ())
    ]
    return kept


def _fields(kind: type, value: Any) -> dict[str, Any]:
    return {field.name: getattr(value, field.name) for field in fields(kind)}


def _outcomes(exercise: Exercise, answer: Answer) -> str:
    numbers = range(len(cases_of(exercise, PUBLIC_SEED)))
    with isolated():
        known = [known_outcome(exercise, answer, PUBLIC_SEED, number) for number in numbers]
    # Where it raised, an outcome quotes its code.
    return Record([replace(one, line="", site="") for one in known]).to_json()


def file_holding(content: bytes) -> bytes:
    """`content` is packed from `recorded` exercises and quizzes, and a dict of other names."""
    text = base64.encodebytes(zlib.compress(content)).decode()
    return _FILE.format(newer=_NEWER, content=text, format=FORMAT).encode()


def is_recording(content: bytes) -> bool:
    return b"from grader.checking.private.recording import restored" in content


def restored(format_number: int, text: str) -> dict[str, Any]:
    """The names that the file defines. Students' folders call this, so keep it as it is called."""
    if format_number > FORMAT:
        raise UserError(_NEWER)
    tasks, names = unpacked(zlib.decompress(base64.b64decode(text)))
    return names | {"EXERCISES": [t if isinstance(t, Quiz) else _exercise(t) for t in tasks]}


def _exercise(kept: dict[str, Any]) -> Exercise:
    def answer(outcomes: str) -> Recorded[Outcome]:
        return Recorded({PUBLIC_SEED: tuple(Record.from_json(outcomes).outcomes)})

    mistakes = (Mistake(**m | {"wrong": tuple(map(answer, m["wrong"]))}) for m in kept["mistakes"])
    case = Recorded(kept["case"])
    kept |= {"case": case, "extra_cases": (case,) * kept["extra_cases"]}
    kept |= {"reference": answer(kept["reference"]), "mistakes": tuple(mistakes)}
    return Exercise(**kept)
