"""The experiment: each sequence alone, then together in four ways."""

from contextlib import suppress
from dataclasses import dataclass, field

from grader.auditing.answers import Answers, Reading
from grader.auditing.batches import Batch
from grader.auditing.runner import ModelError, ModelRunner

BATCHED, WIDER, JUNK, REORDERED = (
    "in one batch",
    "more padding",
    "other pad values",
    "rows reordered",
)
ONE_STEP = "a one-step row"
NAMES = (BATCHED, WIDER, JUNK, REORDERED)
# An odd amount first, to move strided layers off their grid. The others are for fussy models.
_EXTRA_PADDING = (3, 8, 1)


@dataclass
class Trial:
    answers: Answers
    batch: Batch
    reading: Reading
    control: Reading | None  # the run that differs from this one in one respect; None is alone


@dataclass
class Experiment:
    answers: Answers
    trials: dict[str, Trial] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)
    doubts: list[str] = field(default_factory=list)  # each is a reason not to say "fine"
    notes: list[str] = field(default_factory=list)
    error: Exception | None = None

    def doubt(self, message: str, failure: ModelError) -> None:
        self.doubts.append(f"{message} {failure}")
        self.error = self.error or failure.error


def run_trials(runner: ModelRunner) -> Experiment:
    experiment = Experiment(Answers({}))
    _run_alone(runner, experiment)
    if experiment.answers.alone and _run_batched(runner, experiment):
        _run_wider(runner, experiment)
        _run_junk(runner, experiment)
        _run_reordered(runner, experiment)
    return experiment


def _attempt(
    runner: ModelRunner,
    experiment: Experiment,
    name: str,
    batches: list[Batch],
    control: Trial | None,
) -> ModelError | None:
    """Record the first of these batches that the model accepts, or return its first refusal."""
    failure = None
    for batch in dict.fromkeys(batches):
        try:
            output = runner.run(batch)
        except ModelError as error:
            failure = failure or error
        else:
            reading = experiment.answers.read(output, batch)
            experiment.trials[name] = Trial(
                experiment.answers, batch, reading, control.reading if control else None
            )
            return None
    experiment.skipped[name] = "the model raised an error"
    return failure


def _runs(runner: ModelRunner, batch: Batch) -> bool:
    try:
        runner.run(batch)
    except ModelError:
        return False
    return True


def _run_alone(runner: ModelRunner, experiment: Experiment) -> None:
    sequences = runner.sequences
    failures = {}
    for index in sequences.longest_first():
        try:
            experiment.answers.alone[index] = runner.run(sequences.batch([index]))
        except ModelError as error:
            failures[index] = error
    if not failures:
        return
    if experiment.answers.alone or _runs(runner, sequences.batch(sequences.longest_first())):
        rows = ", ".join(map(str, sorted(failures)))
        message = (
            f"The model raises when given a sequence alone and unpadded (row {rows}), so there is "
            "no answer to compare with. Does it need a fixed width, or more than one row?"
        )
    elif runner.call is None:
        message = (
            "model(padded, lengths) raises for every input. If the model takes other arguments, "
            "pass call=lambda model, padded, lengths: ..."
        )
    else:
        message = "call(model, padded, lengths) raises for every input."
    experiment.doubt(message, failures[min(failures)])


def _run_batched(runner: ModelRunner, experiment: Experiment) -> bool:
    sequences = runner.sequences
    given = sequences.batch(range(len(sequences)))
    batches = [given, sequences.batch(sequences.longest_first())]
    if failure := _attempt(runner, experiment, BATCHED, batches, None):
        experiment.doubt("The model takes one sequence, but raises on a batch of them.", failure)
        return False
    if experiment.trials[BATCHED].batch != given:
        _note_sorting(experiment)
    return True


def _note_sorting(experiment: Experiment) -> None:
    note = "The model raises unless the longest sequence comes first, so the batches were sorted."
    if note not in experiment.notes:
        experiment.notes.append(note)


def _run_wider(runner: ModelRunner, experiment: Experiment) -> None:
    sequences, batched = runner.sequences, experiment.trials[BATCHED]
    order, widths = batched.batch.order, batched.batch.widths
    batches = [sequences.batch(order, extra) for extra in _EXTRA_PADDING]
    failure = _attempt(runner, experiment, WIDER, batches, batched)
    if failure is None:
        return
    # A limit on the width is fair. A model that needs one row to fill the width has a flaw.
    shortest = sequences.batch(sequences.longest_first()[-1:])
    if _runs(runner, shortest._replace(widths=widths)):
        experiment.skipped[WIDER] = "the model takes no wider batch"
    else:
        experiment.doubt(
            "The model raises when the batch is wider than its longest sequence. Size masks by "
            "padded.shape[1], and pass that as total_length when unpacking.",
            failure,
        )


def _run_junk(runner: ModelRunner, experiment: Experiment) -> None:
    control = experiment.trials.get(WIDER, experiment.trials[BATCHED])
    if _attempt(runner, experiment, JUNK, [control.batch._replace(junk=True)], control):
        experiment.skipped[JUNK] = "the model accepts only pad_value there"


def _run_reordered(runner: ModelRunner, experiment: Experiment) -> None:
    sequences, batched = runner.sequences, experiment.trials[BATCHED]
    ranked = sequences.longest_first()
    turned = (sequences.batch(ranked[by:] + ranked[:by]) for by in (1, -1))
    batch = max(turned, key=lambda one: (one != batched.batch, _sort_is_no_swap(one.lengths[0])))
    still_sorted = sequences.batch(ranked[:1] + ranked)  # moves the rows without unsorting them
    if failure := _attempt(runner, experiment, REORDERED, [batch, still_sorted], batched):
        experiment.doubt("The model raises when the rows are rearranged.", failure)
    elif experiment.trials[REORDERED].batch == still_sorted:
        _note_sorting(experiment)


def run_one_step(runner: ModelRunner, experiment: Experiment) -> None:
    """Padding can lose a maximum by luck. Against a single step it rarely does."""
    sequences = runner.sequences
    longest, short = sequences.longest_first()[0], sequences.add_one_step()
    batch = sequences.batch([longest, short])
    with suppress(ModelError):  # a model may fairly need more steps
        answers = Answers({short: runner.run(sequences.batch([short]))})
        reading = answers.read(runner.run(batch), batch)
        experiment.trials[ONE_STEP] = Trial(answers, batch, reading, None)


def _sort_is_no_swap(lengths: tuple[int, ...]) -> bool:
    """Only a sort that is not its own inverse exposes an unsort that merely sorts again."""
    order = sorted(range(len(lengths)), key=lambda row: -lengths[row])
    return any(order[source] != row for row, source in enumerate(order))
