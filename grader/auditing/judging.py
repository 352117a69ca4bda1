"""Turns the trials into findings."""

import math

from torch import nn

from grader.auditing import batch_norm, causes, damage
from grader.auditing.answers import RowDifference, is_constant, is_reduction
from grader.auditing.evidence import Leak, MasksByValueError, UnrepeatableError, follow_up
from grader.auditing.findings import Findings, Judgement, TrialOutcome
from grader.auditing.locating import Origin, locate
from grader.auditing.rounding import limits
from grader.auditing.runner import ModelError, ModelRunner
from grader.auditing.trials import (
    BATCHED,
    JUNK,
    NAMES,
    ONE_STEP,
    REORDERED,
    WIDER,
    Experiment,
    Trial,
    run_one_step,
)


def judge(runner: ModelRunner, experiment: Experiment) -> Findings:
    leak = None
    try:
        leak = _find_leak(runner, experiment, [BATCHED, WIDER, REORDERED])
        leak = leak or _find_leak_by_junk(runner, experiment)
    except UnrepeatableError:
        experiment.trials.clear()
        experiment.doubts.append(
            "The same batch gave two different answers, with dropout off. The model draws random "
            "numbers, or keeps state between calls. Switch that off, or reset it in call."
        )
    except ModelError as failure:
        experiment.trials.clear()
        experiment.doubt("The model raises on a batch that it had accepted before.", failure)

    found = Findings(doubts=experiment.doubts, notes=experiment.notes, error=experiment.error)
    if experiment.trials:
        names = dict.fromkeys([*NAMES, *experiment.trials])
        found.outcomes = [_outcome(experiment, name, leak) for name in names]
    if leak:
        _explain(runner, experiment, leak, found)
    elif experiment.trials:
        found.doubts += _blind_spots(experiment)
        _judge_batch_norm(runner, experiment, found)
    if found.doubts and found.verdict is Judgement.FINE:
        found.verdict = Judgement.UNJUDGED
    found.notes += _notes(runner, experiment, found)
    return found


def _find_leak_by_junk(runner: ModelRunner, experiment: Experiment) -> Leak | None:
    try:
        return _find_leak(runner, experiment, [JUNK])
    except MasksByValueError as excuse:
        del experiment.trials[JUNK]
        experiment.skipped[JUNK] = "the model finds the padding by its value"
        if excuse.takes_extreme:
            run_one_step(runner, experiment)
    return _find_leak(runner, experiment, [ONE_STEP])


def _find_leak(runner: ModelRunner, experiment: Experiment, names: list[str]) -> Leak | None:
    """Follow up the worst difference of each dtype. If that is rounding, so are the smaller."""
    suspects: dict[object, tuple[Trial, RowDifference]] = {}
    for name in names:
        if trial := experiment.trials.get(name):
            answers = trial.answers
            differences = answers.compare(trial.reading, trial.control if name == JUNK else None)
            if name != JUNK and trial.reading.pooled:
                differences += [
                    found
                    for found in answers.compare(trial.reading, trial.control)
                    if not found.part
                ]
            for difference in differences:
                kind = difference.dtype, difference.part is None
                known = suspects.get(kind)
                # A plain difference in an earlier, simpler trial is the better one to show.
                if known is None or limits(kind[0]).certain >= known[1].gap < difference.gap:
                    suspects[kind] = trial, difference

    def rank(suspect: tuple[Trial, RowDifference]) -> tuple[bool, bool, float]:
        return suspect[1].part is None, not suspect[1].dtype.is_floating_point, -suspect[1].gap

    for trial, difference in sorted(suspects.values(), key=rank):
        if leak := follow_up(runner, trial, difference):
            return leak
    return None


def _outcome(experiment: Experiment, name: str, leak: Leak | None) -> TrialOutcome:
    trial = experiment.trials.get(name)
    if trial is None:
        return TrialOutcome(name, None, remark=experiment.skipped[name])
    if not trial.reading.rows and not (trial.control and trial.reading.pooled):
        return TrialOutcome(name, None, remark="nothing to compare")
    if leak is None:
        return TrialOutcome(name, False)
    changed, largest, rows = False, 0.0, set()
    for difference in trial.answers.compare(trial.reading, trial.control):
        same_kind = difference.dtype == leak.difference.dtype
        limit = leak.outer_limit if same_kind else limits(difference.dtype).usual
        if difference.gap > limit:
            changed, largest = True, max(largest, difference.distances.max().item())
            rows |= {index for index, gap in difference.by_sequence().items() if gap > limit}
    remark = ""
    if math.isinf(largest):
        remark = "in size" if trial.reading.resized else "to or from NaN or infinity"
    return TrialOutcome(name, changed, largest, tuple(sorted(rows)), remark)


def _explain(runner: ModelRunner, experiment: Experiment, leak: Leak, found: Findings) -> None:
    outcomes = {outcome.name: outcome for outcome in found.outcomes}
    batch, difference = leak.trial.batch, leak.difference
    plain = experiment.trials[BATCHED].batch
    unpadded = {
        index
        for row, index in enumerate(plain.order)
        if tuple(lengths[row] for lengths in plain.lengths) == plain.widths
    }
    resized = difference.path in leak.trial.reading.resized
    symptoms = causes.Symptoms(
        order_matters=bool(outcomes[REORDERED].changed),
        rows_mix=not unpadded.isdisjoint(outcomes[BATCHED].rows),
        only_junk=batch.junk,
        nan=math.isinf(difference.gap) and not resized,
        resized=resized,
        left=batch.left,
    )
    origin = locate(
        leak.alone,
        leak.batched,
        leak.row,
        difference.path,
        leak.inner_limit,
        symptoms.order_matters,
    )
    cause, operation = causes.likely_cause(origin, symptoms)
    _accuse(found, runner.keeper.names, origin, cause)
    found.line = operation.source() if operation else ""
    name = next(name for name, trial in experiment.trials.items() if trial is leak.trial)
    title = f"{difference.path}, {name}"
    found.damage = damage.measure(difference, batch, leak.outer_limit, title)
    if difference.part is None:
        found.notes.append(f"What changed is {difference.path}, which belongs to no single row.")


def _accuse(
    found: Findings, names: dict[nn.Module, str], origin: Origin, cause: causes.Cause
) -> None:
    found.verdict = Judgement.LEAK
    found.cause, found.explanation, found.fix = cause
    if origin.module is None:
        found.place = "code outside any module"
    else:
        kind = type(origin.module).__name__
        found.culprit = names[origin.module] or None
        name = f"layer {found.culprit}" if names[origin.module].isdigit() else found.culprit
        found.place = f"{name} ({kind})" if name else f"{kind}'s own forward"
    if origin.before is not None:
        following = names[origin.before].removeprefix(f"{found.culprit}.")
        found.place += f", before it calls {following or type(origin.before).__name__}"


def _blind_spots(experiment: Experiment) -> list[str]:
    """Reasons why finding no difference proves nothing."""
    doubts: dict[str, str] = {}
    for trial in experiment.trials.values():
        for path, reason in trial.reading.unread.items():
            doubts.setdefault(path, f"{path} {reason}. Use call to return the tensors that matter.")
    batched = experiment.trials[BATCHED]
    for path, leaf in batched.reading.pooled.items():
        if not batched.reading.rows or not is_reduction(leaf, batched.batch):
            doubts[path] = (
                f"{path} is one value for the whole batch, so no row can be compared with itself "
                "alone. Use call to return each row's logits or loss."
            )
    parts = {path: experiment.answers.parts[path] for path in batched.reading.rows}
    for path, part in parts.items():
        if not math.isfinite(part.values.sum().item()) and (
            part.values.isnan().any() or part.values.isinf().all()
        ):
            doubts[path] = f"{path} holds NaN or only infinities even for a sequence alone."
    if not doubts and not parts:
        return ["The model returned no values to compare."]
    if not doubts and all(map(is_constant, parts.values())):
        return ["Every sequence gets the same output, so a leak would not show."]
    return list(doubts.values())


def _judge_batch_norm(runner: ModelRunner, experiment: Experiment, found: Findings) -> None:
    if WIDER not in experiment.trials or not batch_norm.left_training(runner):
        return
    narrow, wide = experiment.trials[BATCHED].batch, experiment.trials[WIDER].batch
    if norm := batch_norm.counting_padding(runner, narrow, wide):
        _accuse(found, runner.keeper.names, Origin(norm), causes.BATCH_NORM)
        found.outcomes.append(
            TrialOutcome("in training mode", True, remark="by the padding's statistics")
        )


def _notes(runner: ModelRunner, experiment: Experiment, found: Findings) -> list[str]:
    notes, sequences = [], runner.sequences
    if runner.keeper.training:
        notes.append(
            "The model was left in training mode. The trials ran in evaluation mode; call "
            "model.eval() before you use its answers."
        )
    if norms := batch_norm.left_training(runner):
        name = runner.keeper.names[norms[0]] or type(norms[0]).__name__
        notes.append(f"Until then, {name} makes each row's answer depend on the rest of the batch.")
    if runner.dropout and runner.dropout.silenced:
        notes.append(
            "Some dropout stays on in evaluation mode, and was switched off for the trials. "
            "Pass training=self.training to F.dropout."
        )
    if made := ", ".join(f"row {row}" for row in range(sequences.given, len(sequences))):
        notes.append(f"For more variety, audit made {made} from pieces of your sequences.")
    tables = (module for module in runner.keeper.names if isinstance(module, nn.Embedding))
    pad_ids = {table.padding_idx for table in tables} - {None}
    if found.verdict is Judgement.LEAK and pad_ids and pad_ids.isdisjoint(sequences.pads):
        notes.append(
            f"An embedding has padding_idx={pad_ids.pop()}, but the batches were padded with "
            f"{sequences.pads[0]}. If that is not the model's pad id, pass pad_value."
        )
    parts = experiment.answers.parts.values()
    if found.verdict is Judgement.FINE and not any(part.dtype.is_floating_point for part in parts):
        notes.append(
            "Whole numbers hide small changes. If they come from scores, audit the scores."
        )
    return notes
