"""Puts the experiments on one leak together: where it begins, and why."""

import math
from contextlib import suppress

from grader.auditing.blame import causes
from grader.auditing.blame.edges import Trace
from grader.auditing.blame.evidence import Leak, reads_pad_value
from grader.auditing.blame.lengths import maker_of_wrong_lengths
from grader.auditing.blame.locating import Origin, locate
from grader.auditing.findings import TrialOutcome
from grader.auditing.trials.experiment import Experiment, Name
from grader.auditing.trials.runner import ModelError, ModelRunner


def blame(
    experiment: Experiment, leak: Leak, outcomes: list[TrialOutcome]
) -> tuple[Origin, causes.Cause, str]:
    """The origin, the likely cause, and the line of code that points to it."""
    runner, batch, difference = experiment.runner, leak.trial.batch, leak.difference
    rows = {outcome.name: outcome.rows for outcome in outcomes}
    changed = {outcome.name for outcome in outcomes if outcome.changed}
    plain = experiment.trials[Name.BATCHED].batch
    full = zip(plain.order, zip(*plain.lengths, strict=True), strict=True)
    unpadded = {index for index, lengths in full if lengths == plain.widths}
    resized = difference.path in leak.trial.reading.resized
    symptoms = causes.Symptoms(
        order_matters=Name.REORDERED in changed,
        rows_mix=not unpadded.isdisjoint(rows[Name.BATCHED]),
        reads_padding=Name.JUNK in changed or Name.JUNK not in experiment.trials,
        only_junk=batch.junk,
        nan=math.isinf(difference.gap) and not resized,
        resized=resized,
        left=batch.left,
        pooled=difference.part is None,
        packed=runner.sequences.packed,
        future=batch.whole is not None,
        steps=sum(batch.lengths[0]) if len(batch.order) > 1 else 0,
    )
    other = _with_other_padding(runner, leak) if Name.JUNK in changed and batch.left else None
    origin = locate(leak, symptoms.order_matters, other)

    def is_cured() -> bool:
        with suppress(ModelError):
            answers = leak.trial.answers
            left = answers.compare(answers.read(runner.run(batch), batch), None)
            gaps = (d.by_sequence().get(index, 0) for d in left if d.path == difference.path)
            return max(gaps, default=0) <= max(
                leak.outer_limit, difference.by_sequence()[index] / 100
            )
        return False

    if (index := batch.order[leak.row]) in difference.by_sequence() and not symptoms.future:
        maker = maker_of_wrong_lengths(leak.alone, leak.batched, leak.row, origin.module, is_cured)
        if maker is not None:
            return Origin(maker), causes.LENGTHS, ""
    cause, operation = causes.likely_cause(origin, symptoms)
    return origin, cause, operation.source() if operation else ""


def _with_other_padding(runner: ModelRunner, leak: Leak) -> Trace | None:
    """Left padding shifts positions, often harmlessly. What its values reach is never harmless."""
    if leak.only_as_it_runs or reads_pad_value(leak.batched):
        return None
    with suppress(ModelError):
        batch = leak.trial.batch
        return runner.trace(batch._replace(junk=not batch.junk), in_float64=leak.in_float64)
    return None
