"""Turns the trials into findings."""

import math
from contextlib import suppress

from torch import nn

from grader.auditing import remarks
from grader.auditing.blame import causes
from grader.auditing.blame.evidence import Leak, MasksByValueError, UnrepeatableError, follow_up
from grader.auditing.blame.verdicts import blame
from grader.auditing.compare import damage
from grader.auditing.compare.answers import RowDifference
from grader.auditing.compare.outputs import Leaf
from grader.auditing.compare.reductions import Over, Reduction, usual_reductions, weight_of_second
from grader.auditing.compare.rounding import limits
from grader.auditing.findings import Findings, Judgement, TrialOutcome
from grader.auditing.trials import batch_norm, gradients
from grader.auditing.trials.experiment import Experiment, Name, Trial
from grader.auditing.trials.runner import ModelError

# Simplest first, since that is the better one to show. Each group is followed up by itself.
_GROUPS = (
    (Name.BATCHED, Name.WIDER, Name.REORDERED),
    *((name,) for name in (Name.JUNK, Name.ONE_STEP, Name.LONE, Name.FAR, Name.FAST, Name.FUTURE)),
)
# These round differently, and the first is too large to run again in float64 without need.
_OTHER_KERNELS = (Name.FAR, Name.FAST)


class Judge:
    def __init__(self, experiment: Experiment, demanded: Over | None, *, gradients: bool) -> None:
        self.experiment, self.runner, self.trials = experiment, experiment.runner, experiment.trials
        self.demanded, self.wants_gradients = demanded, gradients
        self.found = Findings(doubts=experiment.doubts, notes=experiment.notes)
        self.reductions: dict[str, Reduction] = {}

    def findings(self) -> Findings:
        experiment, found = self.experiment, self.found
        try:
            self._judge()
        except UnrepeatableError:
            found.outcomes = []
            found.doubts.append(
                "The same batch gave two different answers, with dropout off. The model draws "
                "random numbers, or keeps state between calls. Stop that, or reset it in call."
            )
        except ModelError as failure:
            found.outcomes = []
            experiment.doubt("The model raises on a batch that it had accepted before.", failure)
        if found.doubts and found.verdict is Judgement.FINE:
            found.verdict = Judgement.UNJUDGED
        found.error = experiment.error
        found.notes += remarks.notes(experiment, found)
        if found.ok:
            found.uncovered = remarks.uncovered(experiment, found)
        return found

    def _judge(self) -> None:
        if not self.trials:
            return
        leak = next(filter(None, map(self._leak_in, _GROUPS)), None)
        names = (name for name in Name if name in self.trials or name in self.experiment.skipped)
        self.found.outcomes = [self._outcome(name, leak) for name in names]
        if leak:
            self._explain(leak)
            return
        self.found.doubts += remarks.blind_spots(self.experiment)
        for more in (self._judge_losses, self._judge_batch_norm, self._judge_gradients):
            if self.found.verdict is Judgement.FINE:
                more()

    def _leak_in(self, names: tuple[Name, ...]) -> Leak | None:
        """Follow up the worst difference of each dtype. If that is rounding, so are the smaller."""
        suspects: dict[object, tuple[Trial, RowDifference]] = {}
        for trial in filter(None, map(self.trials.get, names)):
            against = trial.control if trial.name is Name.JUNK else None
            differences = trial.answers.compare(trial.reading, against)
            if not against and trial.reading.pooled:
                differences += [
                    d for d in trial.answers.compare(trial.reading, trial.control) if not d.part
                ]
            if trial.name in _OTHER_KERNELS:
                differences = [d for d in differences if d.gap > limits(d.dtype).usual]
            for difference in differences:
                kind = difference.dtype, difference.part is None
                known = suspects.get(kind)
                if known is None or limits(kind[0]).certain >= known[1].gap < difference.gap:
                    suspects[kind] = trial, difference

        def rank(suspect: tuple[Trial, RowDifference]) -> tuple[bool, bool, float]:
            return suspect[1].part is None, not suspect[1].dtype.is_floating_point, -suspect[1].gap

        try:
            leaks = (
                follow_up(self.runner, *suspect) for suspect in sorted(suspects.values(), key=rank)
            )
            return next(filter(None, leaks), None)
        except MasksByValueError as excuse:
            del self.trials[Name.JUNK]
            self.experiment.skipped[Name.JUNK] = "the model finds the padding by its value"
            if excuse.takes_extreme:
                self.experiment.one_step()
            return None

    def _changes(self, trial: Trial, leak: Leak) -> list[tuple[RowDifference, float]]:
        differences = trial.answers.compare(trial.reading, trial.control)
        bounds = (
            leak.outer_limit if d.dtype == leak.difference.dtype else limits(d.dtype).usual
            for d in differences
        )
        return [(d, limit) for d, limit in zip(differences, bounds, strict=True) if d.gap > limit]

    def _outcome(self, name: Name, leak: Leak | None) -> TrialOutcome:
        if (trial := self.trials.get(name)) is None:
            return TrialOutcome(name.value, None, remark=self.experiment.skipped[name])
        if not trial.reading.rows and not trial.reading.pooled:
            return TrialOutcome(name.value, None, remark="nothing to compare")
        if leak is None:
            return TrialOutcome(name.value, False)
        if not trial.reading.rows and not trial.control:
            return TrialOutcome(name.value, None, remark="nothing to compare")
        changes = self._changes(trial, leak)
        largest = max((d.distances.max().item() for d, _ in changes), default=0.0)
        rows = {i for d, limit in changes for i, gap in d.by_sequence().items() if gap > limit}
        rows = rows if trial.batch.whole is None else {trial.batch.whole for _ in rows}
        remark = ""
        if math.isinf(largest):
            remark = "in size" if trial.reading.resized else "to or from NaN or infinity"
        return TrialOutcome(name.value, bool(changes), largest, tuple(sorted(rows)), remark)

    def _explain(self, leak: Leak) -> None:
        found, trial, difference = self.found, leak.trial, leak.difference
        origin, cause, found.line = blame(self.experiment, leak, found.outcomes)
        self._accuse(origin.module, cause, origin.before)
        title, packed = f"{difference.path}, {trial.name}", self.experiment.sequences.packed
        found.damage = damage.measure(
            difference, trial.batch, leak.outer_limit, title, packed=packed
        )
        # The first batch is the nearest to real use.
        usual = self.trials[Name.BATCHED]
        shown = (
            usual
            if any(d.path == difference.path for d, _ in self._changes(usual, leak))
            else trial
        )
        found.effect = damage.effect(difference.path, shown.answers, shown.reading)
        changed = {d.path for each in self.trials.values() for d, _ in self._changes(each, leak)}
        self._say_which_part(changed | {difference.path})
        if difference.part is None:
            found.notes.append(
                f"What changed is {difference.path}, which belongs to no single row."
            )
        if leak.only_as_it_runs:
            how = "on PyTorch's fast path" if trial.batch.fast_path else "when it is compiled"
            found.notes.append(
                f"The answer changes only {how}, where its operations cannot be seen."
            )

    def _say_which_part(self, changed: set[str]) -> None:
        reading = self.trials[Name.BATCHED].reading
        paths = [*reading.rows, *reading.pooled]
        if set(paths) - changed:
            self.found.only = [path for path in paths if path in changed]

    def _accuse(
        self, module: nn.Module | None, cause: causes.Cause, before: nn.Module | None = None
    ) -> None:
        found, names = self.found, self.runner.keeper.names
        found.verdict = Judgement.LEAK
        found.cause, found.explanation, found.fix = cause
        if module is None:
            found.place = "code outside any module"
        else:
            kind = type(module).__name__
            found.culprit = names[module] or None
            name = f"layer {found.culprit}" if names[module].isdigit() else found.culprit
            found.place = f"{name} ({kind})" if name else f"{kind}'s own forward"
        if before is not None:
            following = names[before].removeprefix(f"{found.culprit}.")
            found.place += f", before it calls {following or type(before).__name__}"

    def _add_outcome(
        self, name: Name, changed: bool, largest: float = 0.0, remark: str = ""
    ) -> None:
        others = [outcome for outcome in self.found.outcomes if outcome.name != name]
        place = next((n for n, o in enumerate(self.found.outcomes) if o.name == name), len(others))
        others.insert(place, TrialOutcome(name.value, changed, largest, remark=remark))
        self.found.outcomes = others

    def _judge_losses(self) -> None:
        """A value for the whole batch must follow from those alone, in one way in every trial."""
        batched = self.trials[Name.BATCHED]
        if self.demanded and not batched.reading.pooled:
            self.found.doubts.append("reduction was given, but the output has no lone loss.")
        for path, leaf in batched.reading.pooled.items():
            if len(leaf.alone) < len(batched.batch.order):
                continue  # a row raised when it was alone, which is a doubt already
            fitting = [
                r for r in usual_reductions(self.runner.sequences) if r.fits(leaf, batched.batch)
            ]
            fitting = fitting or self._measured_reduction(path, leaf)
            allowed = [r for r in fitting if self.demanded in (None, r.over)]
            if not fitting and not self.demanded:
                self.found.doubts.append(
                    f"{path} is one value for the whole batch, and is no sum or mean of the values "
                    "alone. Use call to return each row's own, or demand one with reduction."
                )
                continue
            for trial in (t for t in (batched, *self.trials.values()) if path in t.reading.pooled):
                leaf = trial.reading.pooled[path]
                is_whole = len(leaf.alone) == len(trial.batch.order) and trial.batch.whole is None
                if is_whole and max(trial.batch.order) < self.runner.sequences.count:
                    allowed = [r for r in allowed if r.fits(leaf, trial.batch)]
                if not allowed:
                    self._wrong_loss(path, trial, fitting[0] if fitting else None)
                    return
            self.reductions[path] = allowed[0]
        self._name_the_reduction()

    def _measured_reduction(self, path: str, leaf: Leaf) -> list[Reduction]:
        """For a loss that scores only some tokens: each row's weight, measured in a pair."""
        sequences, answers, batch = (
            self.runner.sequences,
            self.experiment.answers,
            self.trials[Name.BATCHED].batch,
        )
        first, *others = sequences.longest_first()
        weights = [1.0] * sequences.count
        with suppress(ModelError, KeyError):
            for other in others:
                pair = sequences.batch([first, other])
                weight = weight_of_second(
                    answers.of_only(pair.order).read(self.runner.run(pair), pair).pooled[path]
                )
                if weight is None:
                    return []
                weights[other] = weight
            return [r for r in [Reduction(Over.TOKENS, weights)] if r.fits(leaf, batch)]
        return []

    def _wrong_loss(self, path: str, trial: Trial, seen: Reduction | None) -> None:
        wanted = Reduction(self.demanded, []) if self.demanded else seen
        what = f"{path} is not {wanted} of the values alone."
        if seen and self.demanded and seen.over is not self.demanded:
            what = f"{path} is {seen}, where {wanted} is required."
        self._accuse(None, causes.WRONG_REDUCTION._replace(what=what))
        self.found.place = "the way that the loss is reduced"
        self._add_outcome(trial.name, True, remark="from what the rows give alone")
        self._say_which_part({path})

    def _name_the_reduction(self) -> None:
        kinds: dict[str, list[str]] = {}
        for path, reduction in self.reductions.items():
            kinds.setdefault(str(reduction), []).append(path)
            self.found.reduction = self.found.reduction or reduction.over.value
        for kind, (path, *more) in kinds.items():
            subject = f"{path} and {len(more)} more are" if more else f"{path} is"
            self.found.notes.append(f"{subject} {kind}.")

    def _judge_batch_norm(self) -> None:
        wider, runner = self.trials.get(Name.WIDER), self.runner
        if (
            wider
            and Name.TRAINING not in self.experiment.waived
            and batch_norm.left_training(runner)
        ):
            narrow = self.trials[Name.BATCHED].batch
            if norm := batch_norm.counting_padding(runner, narrow, wider.batch):
                self._accuse(norm, causes.BATCH_NORM)
                self._add_outcome(Name.TRAINING, True, remark="by the padding's statistics")

    def _judge_gradients(self) -> None:
        if (
            not self.wants_gradients
            or Name.GRADIENTS in self.experiment.waived
            or self.found.doubts
        ):
            return
        runner, batch = self.runner, self.trials.get(Name.WIDER, self.trials[Name.BATCHED]).batch
        if runner.needs_gradients and any("['gradient']" in path for path in self.reductions):
            self._add_outcome(Name.GRADIENTS, False)  # they were a part of every trial's output
            return
        with gradients.training_mode(runner):
            try:
                actual, expected = gradients.gradients_of(runner, batch, self.reductions)
            except (ModelError, RuntimeError) as error:
                failure = error if isinstance(error, ModelError) else ModelError(error)
                self.experiment.doubt(
                    "The model raises in training mode, or in backward().", failure
                )
                return
            wrong = gradients.wrong_among(actual, expected)
            if wrong and gradients.wrong_among(
                gradients.gradients_of(runner, batch, self.reductions)[0], actual
            ):
                raise UnrepeatableError
        if not any(tensor.any() for tensor in expected.values()):
            self.found.doubts.append("No gradient reaches any weight from the output.")
        elif not wrong:
            self._add_outcome(Name.GRADIENTS, False)
        else:
            # A wrong gradient flows back into every earlier layer, so the last is the nearest.
            weight, is_nan = wrong[-1].weight, math.isinf(wrong[-1].largest)
            self._accuse(runner.keeper.owner_of(weight), causes.GRADIENT)
            remark = "to or from NaN or infinity" * is_nan
            self._add_outcome(Name.GRADIENTS, True, max(each.largest for each in wrong), remark)
            self.found.only = [f"the gradient of {weight}", *(each.weight for each in wrong[:-1])]
