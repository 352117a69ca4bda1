"""The report, as text, as HTML and as one line."""

import textwrap
from html import escape
from typing import Any

from grader.auditing.blame.causes import FUTURE
from grader.auditing.compare.damage import amount, draw
from grader.auditing.findings import Damage, Findings, Judgement, TrialOutcome
from grader.auditing.trials.experiment import RARELY_TELLING

_WIDTH = 88
_LABEL = 14
_MOST_ROWS = 10
_SIGNS = {"fine": "✓", "leak": "✗", "unjudged": "?"}
_COLOURS = {"fine": "#009e73", "leak": "#d55e00", "unjudged": "#e69f00"}


class Report(str):
    """True if batching left every answer unchanged, and all of it could be judged.

    It is a `str` because pytest shows any other assertion message cut to 240 characters.
    """

    findings: Findings

    def __new__(cls, findings: Findings) -> "Report":
        report = super().__new__(cls, _as_text(findings))
        report.findings = findings
        return report

    def __reduce__(self) -> tuple[Any, ...]:
        return Report, (self.findings,)

    @property
    def ok(self) -> bool:
        return self.findings.ok

    @property
    def verdict(self) -> str:
        """One of "fine", "leak" and "unjudged"."""
        return self.findings.verdict.value

    @property
    def culprit(self) -> str | None:
        """The dotted name of the first submodule that leaks, or None."""
        return self.findings.culprit

    @property
    def cause(self) -> str | None:
        """The likely cause's id, such as "mean" or "attention"."""
        return self.findings.cause

    @property
    def reduction(self) -> str | None:
        """What a lone loss was found to be: "tokens", "sequences" or "sum"."""
        return self.findings.reduction

    @property
    def trials(self) -> dict[str, TrialOutcome]:
        outcomes = self.findings.outcomes
        return {
            o.name: o for o in outcomes if o.changed is not False or o.name not in RARELY_TELLING
        }

    @property
    def notes(self) -> list[str]:
        return self.findings.notes

    @property
    def error(self) -> Exception | None:
        """What the model raised, if that kept the audit from judging it."""
        return self.findings.error

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        """One line, which is all that `assert report` has room for."""
        found = self.findings
        detail = found.explanation or " ".join(found.doubts[:1] or found.notes[:1])
        line = textwrap.shorten(_ascii(f"{_headline(found)} {detail}"), 210, placeholder=" ...")
        return f"<{line}>" if self.ok else f"<{line} print() it for more.>"

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))

    def _repr_html_(self) -> str:
        return _as_html(self.findings)


def _headline(found: Findings) -> str:
    if found.verdict is Judgement.FINE:
        return "audit passed: batching does not change the answer."
    if found.verdict is Judgement.UNJUDGED:
        return "audit undecided: this model could not be judged."
    if found.only:
        more = f" and {len(found.only) - 1} more" * (len(found.only) > 1)
        changes = f"batching changes only {found.only[0]}{more}, first in {found.place}"
        return f"audit failed: {changes}. The rest of the output agrees."
    change = (
        "a step depends on later ones"
        if found.cause == FUTURE.id
        else "batching changes the answer"
    )
    return f"audit failed: {change}, first in {found.place}."


def _result(outcome: TrialOutcome) -> str:
    if outcome.changed is None:
        return f"not judged: {outcome.remark}"
    if not outcome.changed:
        return "same"
    size = outcome.remark or f"by up to {amount(outcome.largest)}"
    rows = ", ".join(map(str, outcome.rows[:_MOST_ROWS]))
    if len(outcome.rows) > _MOST_ROWS:
        rows += f" and {len(outcome.rows) - _MOST_ROWS} more"
    plural = "s" if len(outcome.rows) > 1 else ""
    return f"changed {size}, in row{plural} {rows}" if rows else f"changed {size}"


def _remarks(found: Findings) -> list[tuple[str, str]]:
    remarks = [("Effect", found.effect), ("Line", found.line)]
    remarks += [("Likely cause", found.explanation), ("Try", found.fix)]
    remarks += [("Not judged", doubt) for doubt in found.doubts]
    remarks += [("Note", note) for note in found.notes]
    remarks += [("Not covered", f"{'; '.join(found.uncovered)}.")] * bool(found.uncovered)
    return [(label, text) for label, text in remarks if text]


def _as_text(found: Findings) -> str:
    def wrapped(label: str, text: str) -> str:
        lines = [text] if label == "Line" else textwrap.wrap(text, _WIDTH - _LABEL)
        return label.ljust(_LABEL) + f"\n{' ' * _LABEL}".join(lines)

    blocks = [
        _headline(found),
        "\n".join(f"  {outcome.name:<18}{_result(outcome)}" for outcome in found.outcomes),
        textwrap.indent(_plain_grid(found.damage), "  ") if found.damage else "",
        "\n".join(wrapped(*remark) for remark in _remarks(found)),
    ]
    return _ascii("\n\n".join(filter(None, blocks)))


def _plain_grid(damage: Damage) -> str:
    """The picture, under its title alone: its sizes are plain to see."""
    return "\n".join([damage.title, *draw(damage).text.splitlines()[1:]])


def _ascii(text: str) -> str:
    """A report must print on any terminal and into any log."""
    return text.replace("·", ".").encode("ascii", "backslashreplace").decode()


def _as_html(found: Findings) -> str:
    def table(entries: list[tuple[str, str]]) -> str:
        cells = "".join(
            f'<div style="font-weight:600">{escape(label)}</div>'
            + (f"<code>{escape(text)}</code>" if label == "Line" else f"<div>{escape(text)}</div>")
            for label, text in entries
        )
        style = "display:grid;grid-template-columns:9.5em 1fr;gap:3px 12px;margin-top:8px"
        return f'<div style="{style}">{cells}</div>' if entries else ""

    return (
        f'<div class="tex2jax_ignore mathjax_ignore" style="padding:6px 14px;max-width:60em;'
        f'border-left:4px solid {_COLOURS[found.verdict]}">'
        f'<div style="font-weight:600;font-size:110%">{_SIGNS[found.verdict]} '
        f"{escape(_headline(found))}</div>"
        f"{table([(outcome.name, _result(outcome)) for outcome in found.outcomes])}"
        f"{draw(found.damage).draw() if found.damage else ''}{table(_remarks(found))}</div>"
    )
