"""`audit` itself."""

from collections.abc import Iterable
from enum import StrEnum
from typing import Any, TypeVar

from grader.auditing.compare.reductions import Over
from grader.auditing.judging import Judge
from grader.auditing.report import Report
from grader.auditing.trials import texts
from grader.auditing.trials.batches import Sequences
from grader.auditing.trials.experiment import Experiment, Name
from grader.auditing.trials.runner import Call, ModelRunner
from grader.auditing.trials.state import Keeper, settings_kept

Choice = TypeVar("Choice", bound=StrEnum)
_UNSET: Any = type("Unset", (), {"__repr__": lambda _: "0, or the tokenizer's"})()


def audit(
    model: Any,
    sequences: Iterable[Any],
    *,
    pad_value: Any = _UNSET,
    padding_side: str | None = None,
    call: Call | None = None,
    packed: bool = False,
    tokenizer: Any = None,
    gradients: bool = False,
    causal: bool = False,
    reduction: str | None = None,
    skip: Iterable[str] = (),
) -> Report:
    """Test whether batching changes the model's answer, and find where.

    Runs each sequence alone, and then in batches with more padding, other padding and another
    order. The model and the random state are left as they were.

    model         a module, or any function
    sequences     a few unpadded sequences of different lengths: token ids (T,) or features
                  (T, ...). Each may be a tuple or a dict of sequences and single labels, and then
                  so are `padded`, `lengths` and, if wanted, `pad_value`.
    pad_value     what the model expects in the padding: 0, or the tokenizer's pad id
    padding_side  "right" or "left": "right", or the tokenizer's
    call          `call(model, padded, lengths)` runs the model on a batch-first batch. The default
                  is `model(padded, lengths)`, or `model(**padded)` if it names a dict's keys.
    packed        the sequences go end to end in one row (1, N, ...), and are not padded
    tokenizer     the sequences are texts. A Hugging Face model, or its `generate`, needs no `call`.
    gradients     also compare the weights' gradients, in training mode with dropout off
    causal        also require that no step depends on a later one
    reduction     require a lone loss to be the mean over "tokens" or "sequences", or the "sum"
    skip          the names of trials to waive

    In a test, write `assert report.ok, report`. `report.culprit` names the submodule that leaks.
    """
    if call is not None and not callable(call):
        raise TypeError(f"call must be a function of (model, padded, lengths), not {call!r}")
    if call is None and not callable(model):
        raise TypeError(f"model must be a module or a function, not {type(model).__name__}")
    if isinstance(model, type):
        raise TypeError(f"model is the class {model.__name__}: pass an instance of it")
    demanded = None if reduction is None else _one_of(list(Over), reduction, "reduction")
    waivable: list[Name] = [name for name in Name if name is not Name.BATCHED]
    waived = {
        _one_of(waivable, name, "skip") for name in ([skip] if isinstance(skip, str) else skip)
    }
    padding_side = padding_side or getattr(tokenizer, "padding_side", "right")
    pad_value = texts.pad_id_of(tokenizer) if pad_value is _UNSET else pad_value
    if tokenizer is not None:
        sequences = texts.encoded(sequences, tokenizer)
        call = call or texts.usual_call(
            model, pad_value, left=padding_side == "left", packed=packed
        )
    checked = Sequences(sequences, pad_value, padding_side, model, packed)
    keeper = Keeper()
    with settings_kept():
        try:
            experiment = Experiment(ModelRunner(model, call, checked, keeper), waived)
            experiment.run(causal=causal)
            return Report(Judge(experiment, demanded, gradients=gradients).findings())
        finally:
            keeper.restore()


def _one_of(choices: list[Choice], given: str, argument: str) -> Choice:
    if given not in choices:
        raise ValueError(
            f"{argument} takes {', '.join(repr(str(c)) for c in choices)}, not {given!r}"
        )
    return choices[choices.index(given)]  # type: ignore[arg-type]
