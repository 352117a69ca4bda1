"""`audit` itself."""

from collections.abc import Iterable
from typing import Any

from grader.auditing.batches import Sequences
from grader.auditing.judging import judge
from grader.auditing.report import Report
from grader.auditing.runner import Call, ModelRunner
from grader.auditing.state import Keeper, settings_kept
from grader.auditing.trials import run_trials


def audit(
    model: Any,
    sequences: Iterable[Any],
    *,
    pad_value: Any = 0,
    padding_side: str = "right",
    call: Call | None = None,
) -> Report:
    """Test whether batching changes the model's answer, and find where.

    Runs each sequence alone, then all in one batch, with more padding, with other values in the
    padding, and with the rows reordered. The model and the random state are left as they were.

    model         a module, or any function
    sequences     a few unpadded sequences of different lengths: token ids (T,) or features
                  (T, ...). For source and target pairs each is a tuple, and so are `padded`,
                  `lengths` and, if wanted, `pad_value`.
    pad_value     what the model expects in the padding
    padding_side  "right" or "left"
    call          `call(model, padded, lengths)` runs the model on a batch-first batch. The default
                  is `model(padded, lengths)`.

    In a test, write `assert report.ok, report`. `report.culprit` names the submodule that leaks.
    """
    if call is not None and not callable(call):
        raise TypeError(f"call must be a function of (model, padded, lengths), not {call!r}")
    if call is None and not callable(model):
        raise TypeError(f"model must be a module or a function, not {type(model).__name__}")
    if isinstance(model, type):
        raise TypeError(f"model is the class {model.__name__}: pass an instance of it")
    checked = Sequences(sequences, pad_value, padding_side, model)
    keeper = Keeper()
    with settings_kept():
        try:
            runner = ModelRunner(model, call, checked, keeper)
            return Report(judge(runner, run_trials(runner)))
        finally:
            keeper.restore()
