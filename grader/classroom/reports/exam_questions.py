"""Which question of which paper an exam's answer was for."""

from dataclasses import dataclass

from grader.classroom.records.exam_ids import id_on_paper
from grader.classroom.source import Source


@dataclass(frozen=True)
class Asked:
    function: str  # its code, for one sequence
    convention: str


def level_of(source: Source, check: str) -> int | None:
    """None unless it is one of the questions that differ from paper to paper."""
    exam = source.exam
    return dict(zip(exam.checks, exam.levels, strict=True)).get(check) if exam else None


def asked(source: Source, student: str, check: str) -> Asked | None:
    if not (source.exam and level_of(source, check) and (typed := id_on_paper(source, student))):
        return None
    # These import torch, which no other report needs.
    from grader.questions.conventions import Given
    from grader.questions.numbering import question_of
    from grader.questions.papers import Paper

    paper = Paper(source.exam, typed)
    question = question_of(paper.numbers[paper.place_of(check) - 1])
    convention = question.convention
    said = [f"Level {question.level}", convention.order.value]
    if not convention.is_packed:
        side = "left" if convention.is_left else "right"
        said.append(
            f"padded on the {side} with {'NaN or -100' if convention.is_poisoned else 'junk'}"
        )
    true = {Given.MASK: " (True at a real step)", Given.PADDING_MASK: " (True in the padding)"}
    said.append(f"given `{convention.given}`{true.get(convention.given, '')}")
    return Asked(question.function.source.strip(), ", ".join(said))
