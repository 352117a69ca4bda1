"""The experiment: each sequence alone, then together in ways that differ in one respect each."""

from collections.abc import Iterable
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from enum import StrEnum

from torch import nn

from grader.auditing.compare.answers import Answers, Reading
from grader.auditing.trials.batches import Batch
from grader.auditing.trials.runner import ModelError, ModelRunner
from grader.auditing.trials.state import lookups_checked
from grader.auditing.trials.texts import stated_width


class Name(StrEnum):
    BATCHED = "in one batch"
    WIDER = "more padding"
    JUNK = "other pad values"
    REORDERED = "rows reordered"
    LONE = "one padded row"
    FAR = "far more padding"
    ONE_STEP = "a one-step row"
    FAST = "on the fast path"
    FUTURE = "later steps"
    GRADIENTS = "gradients"
    TRAINING = "in training mode"


# A report lists these among its `trials` only if there is something to say.
RARELY_TELLING = (Name.LONE, Name.FAR, Name.FAST)
_NO_WIDER = "the model takes no batch wider than its longest row"
# An odd amount first, to move strided layers off their grid. The others are for fussy models.
_EXTRA_PADDING = (3, 8, 1)
# Just past the sizes at which code changes its block, its chunk or its kernel.
_FAR_WIDTHS = (1027, 515, 259, 131, 67, 35)


@dataclass
class Trial:
    name: Name
    answers: Answers
    batch: Batch
    reading: Reading
    control: Reading | None  # the run that differs from this one in one respect; None is alone


@dataclass
class Experiment:
    runner: ModelRunner
    waived: set[Name]
    answers: Answers = field(init=False)
    trials: dict[Name, Trial] = field(default_factory=dict)
    skipped: dict[Name, str] = field(default_factory=dict)
    doubts: list[str] = field(default_factory=list)  # each is a reason not to say "fine"
    notes: list[str] = field(default_factory=list)
    error: Exception | None = None

    def __post_init__(self) -> None:
        self.sequences = self.runner.sequences
        self.answers = Answers({}, self.sequences.streams[0])

    def doubt(self, message: str, failure: ModelError) -> None:
        self.doubts.append(f"{message} {failure}")
        self.error = self.error or failure.error

    def run(self, *, causal: bool) -> None:
        self._alone()
        if self.answers.alone and not self.sequences.packed:
            self._rare_shapes()
        if not self.answers.alone or not self._batched():
            self.trials.clear()
            return
        if not self.sequences.packed:
            self._padded()
        self._reordered()
        if self.runner.keeper.has_fast_path:
            batched = self.trials[Name.BATCHED]
            self._attempt(Name.FAST, [batched.batch._replace(fast_path=True)], batched)
        if causal:
            self._future()

    def _attempt(
        self, name: Name, batches: Iterable[Batch], control: Trial | None = None, refusal: str = ""
    ) -> ModelError | None:
        """Record the first of these batches that the model accepts, or return its first refusal."""
        failure = None
        for batch in dict.fromkeys(batches) if name not in self.waived else ():
            try:
                output = self.runner.run(batch)
            except ModelError as error:
                failure = failure or error
            else:
                answers = self.answers.of_only(batch.order)
                reading = answers.read(output, batch)
                self.trials[name] = Trial(
                    name, answers, batch, reading, control.reading if control else None
                )
                return None
        self.skipped[name] = (refusal or "the model raised an error") if failure else "waived"
        return failure

    def _alone(self) -> None:
        failures: dict[int, ModelError] = {}
        for index in range(len(self.sequences)):
            try:
                self.answers.alone[index] = self.runner.run(self.sequences.batch([index]))
            except ModelError as failure:
                failures[index] = failure
        if not failures:
            return
        if self.answers.alone or self._accepts(
            self.sequences.batch(self.sequences.longest_first())
        ):
            rows = ", ".join(map(str, sorted(failures)))
            message = (
                f"The model raises when given a sequence alone and unpadded (row {rows}), so there "
                "is no answer to compare with. Does it need a fixed width, or more than one row?"
            )
        elif self.runner.call is None:
            message = (
                "The model raises for every input. If it does not take (padded, lengths), or a "
                "dict's entries by name, pass call=lambda model, padded, lengths: ..."
            )
        else:
            message = "call(model, padded, lengths) raises for every input."
        self.doubt(message, failures[min(failures)])

    def _accepts(self, batch: Batch) -> bool:
        with suppress(ModelError):
            self.runner.run(batch)
            return True
        return False

    def _batched(self) -> bool:
        given = self.sequences.batch(range(self.sequences.count))
        batches = [given, self.sequences.batch(self.sequences.longest_first())]
        if failure := self._attempt(Name.BATCHED, batches):
            self.doubt("The model takes one sequence, but raises on a batch of them.", failure)
            return False
        if self.trials[Name.BATCHED].batch != given:
            self._note_sorting()
        return True

    def _note_sorting(self) -> None:
        note = (
            "The model raises unless the longest sequence comes first, so the batches were sorted."
        )
        if note not in self.notes:
            self.notes.append(note)

    def _padded(self) -> None:
        batched = self.trials[Name.BATCHED]
        wider = [self.sequences.batch(batched.batch.order, extra) for extra in _EXTRA_PADDING]
        self._attempt(Name.WIDER, wider, batched, _NO_WIDER)
        control = self.trials.get(Name.WIDER, batched)
        junk = control.batch._replace(junk=True)
        self._attempt(Name.JUNK, [junk], control, "the model accepts only pad_value there")

    def _rare_shapes(self) -> None:
        """These run first: lesson 12 as first released draws the last four batches."""
        sequences = self.sequences
        ranked = [index for index in sequences.longest_first() if index in self.answers.alone]
        # A single step is a poor witness, since a window or a recurrence has nothing to spoil.
        short = next((i for i in ranked[::-1] if len(sequences.streams[0][i]) > 1), ranked[-1])
        widths, wider = (sequences.batch(ranked, extra).widths for extra in (0, _EXTRA_PADDING[0]))
        lone = [sequences.batch([short])._replace(widths=each) for each in (wider, widths)]
        self._attempt(Name.LONE, lone, None, _NO_WIDER)

        pair = sequences.batch(dict.fromkeys((ranked[0], short)))
        reaches = [width for width in _FAR_WIDTHS if width > max(widths) + 8] or [
            2 * max(widths) + 3
        ]
        reaches = [
            reach for reach in reaches if reach < stated_width(self.runner.model)
        ] or reaches[-1:]
        far = [pair._replace(widths=tuple(reach for _ in widths)) for reach in reaches]
        tables = (module for module in self.runner.keeper.names if isinstance(module, nn.Embedding))
        with lookups_checked(tables) if not sequences.streams[0][0].is_cpu else nullcontext():
            self._attempt(Name.FAR, far, None, "the model takes no batch that wide")

    def _reordered(self) -> None:
        sequences, batched = self.sequences, self.trials[Name.BATCHED]
        ranked = sequences.longest_first()
        turned = (sequences.batch(ranked[by:] + ranked[:by]) for by in (1, -1))
        batch = max(
            turned, key=lambda one: (one != batched.batch, _sort_is_no_swap(one.lengths[0]))
        )
        still_sorted = sequences.batch(ranked[:1] + ranked)  # moves the rows without unsorting them
        if failure := self._attempt(Name.REORDERED, [batch, still_sorted], batched):
            self.doubt("The model raises when the rows are rearranged.", failure)
        elif Name.REORDERED in self.trials and self.trials[Name.REORDERED].batch == still_sorted:
            self._note_sorting()

    def _with_alone(self, index: int) -> int:
        self.answers.extra[index] = self.runner.run(self.sequences.batch([index]))
        return index

    def one_step(self) -> None:
        """Padding can lose a maximum by luck. Against a single step it rarely does."""
        with suppress(ModelError):  # a model may fairly need more steps
            short = self._with_alone(self.sequences.add_prefix(0, 1))
            self._attempt(
                Name.ONE_STEP, [self.sequences.batch([self.sequences.longest_first()[0], short])]
            )

    def _future(self) -> None:
        """If no step reads a later one, the rest of a sequence is only padding to its start."""
        sequences = self.sequences
        whole = sequences.longest_first(-1)[0]
        length = len(sequences.streams[-1][whole])
        # Two cuts, since a model that looks ahead within chunks is blind past a chunk's end.
        cuts = {cut for cut in (length // 2, length // 2 + 1) if 0 < cut < length}
        cuts = {max(cuts)} if sequences.packed and cuts else cuts
        try:
            rows = [
                self._with_alone(sequences.add_prefix(whole, c, of_last_stream=True))
                for c in sorted(cuts)
            ]
        except ModelError as failure:
            self.doubt("The model raises on the first half of a sequence.", failure)
            return
        widths = sequences.batch([whole]).widths
        if rows:
            self._attempt(
                Name.FUTURE,
                [sequences.batch(rows)._replace(widths=widths, left=False, whole=whole)],
            )
        if trial := self.trials.get(Name.FUTURE):
            trial.reading.keep_only_steps(trial.answers.parts, self.answers.parts, whole)
        if Name.FUTURE not in self.waived and not (trial and trial.reading.rows):
            self.doubts.append(
                "No output has a value for each step, so causality cannot be judged."
            )


def _sort_is_no_swap(lengths: tuple[int, ...]) -> bool:
    """Only a sort that is not its own inverse exposes an unsort that merely sorts again."""
    order = sorted(range(len(lengths)), key=lambda row: -lengths[row])
    return any(order[source] != row for row, source in enumerate(order))
