"""What a verdict does not say by itself: why it proves little, and what it leaves out."""

import math

from torch import nn

from grader.auditing.compare.answers import is_constant
from grader.auditing.findings import Findings, Judgement
from grader.auditing.trials import batch_norm
from grader.auditing.trials.experiment import Experiment, Name


def blind_spots(experiment: Experiment) -> list[str]:
    """Reasons why finding no difference proves nothing."""
    doubts: dict[str, str] = {}
    for trial in experiment.trials.values():
        if trial.answers is experiment.answers:
            for path, reason in trial.reading.unread.items():
                doubts.setdefault(
                    path, f"{path} {reason}. Use call to return the tensors that matter."
                )
    reading = experiment.trials[Name.BATCHED].reading
    parts = {path: experiment.answers.parts[path] for path in (*reading.rows, *reading.pooled)}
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


def uncovered(experiment: Experiment, found: Findings) -> list[str]:
    judged = {outcome.name for outcome in found.outcomes if outcome.changed is not None}
    widest = max(max(trial.batch.widths) for trial in experiment.trials.values())
    return [
        *(f'the trial "{outcome.name}"' for outcome in found.outcomes if outcome.changed is None),
        *[f"rows wider than {widest}"],
        *["gradients and training mode (gradients=True)"] * (Name.GRADIENTS not in judged),
        *["whether a step reads later ones (causal=True)"] * (Name.FUTURE not in judged),
    ]


def notes(experiment: Experiment, found: Findings) -> list[str]:
    runner, notes = experiment.runner, []
    sequences = runner.sequences
    if runner.keeper.training:
        notes.append(
            "The model was left in training mode. The trials ran in evaluation mode; call "
            "model.eval() before you use its answers."
        )
    if norms := batch_norm.left_training(runner):
        name = runner.keeper.names[norms[0]] or type(norms[0]).__name__
        notes.append(f"Until then, {name} makes each row's answer depend on the rest of the batch.")
    if runner.dropout and runner.dropout.silenced and not runner.dropout.is_expected:
        notes.append(
            "Some dropout stays on in evaluation mode, and was switched off for the trials. "
            "Pass training=self.training to F.dropout."
        )
    if made := ", ".join(f"row {row}" for row in range(sequences.given, sequences.count)):
        notes.append(f"For more variety, audit made {made} from pieces of your sequences.")
    tables = (module for module in runner.keeper.names if isinstance(module, nn.Embedding))
    pad_ids = {table.padding_idx for table in tables} - {None}
    if found.verdict is Judgement.LEAK and pad_ids and pad_ids.isdisjoint(sequences.pads):
        notes.append(
            f"An embedding has padding_idx={pad_ids.pop()}, but the batches were padded with "
            f"{sequences.pads[0]}. If that is not the model's pad id, pass pad_value."
        )
    if found.ok and not any(p.dtype.is_floating_point for p in experiment.answers.parts.values()):
        notes.append(
            "Whole numbers hide small changes. If they come from scores, audit the scores."
        )
    return notes
