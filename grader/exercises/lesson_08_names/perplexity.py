"""A model's perplexity over many batches."""

import math
from dataclasses import replace
from statistics import fmean

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.utils.data import DataLoader

from grader.checking.exercise import Answer, Exercise, Inputs, Mistake, Unusable
from grader.checking.layouts import LAYOUTS, Layout
from grader.exercises.lesson_06_masked_loss import common
from grader.exercises.lesson_08_names.data import collate_one_by_one, items_and_pad_id

Batch = tuple[Tensor, Tensor, Tensor]


class TableModel(nn.Module):
    """Looks its logits up by the id just read. Like a model that packs, it needs the lengths."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.table = nn.Embedding(classes + 1, classes)

    def forward(self, x: Tensor, lengths: Tensor) -> Tensor:
        real = (x != self.table.embedding_dim).sum(-1).tolist()
        if not isinstance(lengths, Tensor | list) or torch.as_tensor(lengths).tolist() != real:
            raise Unusable("The second argument of `model` is not the lengths of the rows of `x`.")
        return self.table(x)


def model_and_batches(layout: Layout) -> Inputs:
    """Two batches that differ in their rows and in their tokens a row."""
    layout = replace(layout, classes=layout.classes + 1)  # so that the first case has T != V
    layouts = (layout, replace(layout, lengths=(1,) if layout.batch > 1 else (1, 5)))
    return {
        "model": TableModel(layout.classes),
        "batches": [collate_one_by_one(**items_and_pad_id(each)) for each in layouts],
        "pad_id": layout.classes,
    }


def batches_from_a_loader() -> Inputs:
    """A loader cannot be indexed or sliced, as a list can."""
    inputs = model_and_batches(LAYOUTS[1])
    return {**inputs, "batches": DataLoader(inputs["batches"], batch_size=None)}


def confident_model() -> Inputs:
    """With EOS as 2: after letter 0 it is sure of the end, and it is wrong once."""
    model = TableModel(3)
    logits = [[0.0, -3.0, 110.0], [0.0, 1.0, 2.0], [1.0, 2.0, -1.0], [0.0, 0.0, 0.0]]
    model.load_state_dict({"table.weight": torch.tensor(logits)})

    def batch(*names: list[int]) -> Batch:
        items = [(torch.tensor([2, *ids]), torch.tensor([*ids, 2]), len(ids) + 1) for ids in names]
        return collate_one_by_one(items, 3)

    batches = [batch([1, 0, 1, 1], [0], [1, 1]), batch([1, 1, 0])]
    return {"model": model, "batches": batches, "pad_id": 3}


def perplexity_name_by_name(model: nn.Module, batches: list[Batch], pad_id: int) -> float:
    losses: list[float] = []
    for batch in batches:
        for x, y, length in zip(*batch, strict=True):
            logits = model(x[None, :length], length[None])[0]
            losses += F.cross_entropy(logits, y[:length], reduction="none").tolist()
    return math.exp(fmean(losses))


def from_batches(combine: Answer, prepare: Answer = lambda logits: logits.mT) -> Answer:
    """An answer that calls `combine(means, tokens, rows, slots)`, each with an entry a batch."""

    def answer(model: nn.Module, batches: list[Batch], pad_id: int) -> Tensor:
        figures = [
            [
                F.cross_entropy(prepare(model(x, lengths)), y, ignore_index=pad_id).item(),
                int(lengths.sum()),
                len(y),
                y.numel(),
            ]
            for x, y, lengths in batches
        ]
        return combine(*torch.tensor(figures, dtype=torch.double).T)

    return answer


def mean_by(weights: Tensor, values: Tensor) -> Tensor:
    return (weights * values).sum() / weights.sum()


def _right(means: Tensor, tokens: Tensor, *_: Tensor) -> Tensor:
    return mean_by(tokens, means).exp()


def from_logs(log_softmax: Answer) -> Answer:
    """An answer that works out its own log-probabilities."""

    def answer(model: nn.Module, batches: list[Batch], pad_id: int) -> Tensor:
        losses = [
            F.nll_loss(
                log_softmax(model(x, lengths)[y != pad_id]), y[y != pad_id], reduction="none"
            )
            for x, y, lengths in batches
        ]
        return torch.cat(losses).mean().exp()

    return answer


name_perplexity = Exercise(
    "name_perplexity",
    case=model_and_batches,
    layouts=LAYOUTS[:7],
    extra_cases=(batches_from_a_loader, confident_model),
    extremes=True,
    reference=perplexity_name_by_name,
    gradients=False,
    mistakes=(
        Mistake(*common.LOG_OF_SOFTMAX, tuple(map(from_logs, common.FRAGILE_LOGS))),
        Mistake(
            "mean-of-batch-means",
            "you gave each batch, or each name, the same say.",
            "Then the figure changes when the same names are batched another way. "
            "How many tokens does each batch's mean stand for?",
            (
                from_batches(lambda means, *_: means.mean().exp()),
                from_batches(lambda means, tokens, rows, _: mean_by(rows, means).exp()),
            ),
        ),
        Mistake(
            "mean-of-perplexities",
            "you averaged the batches' perplexities.",
            "The mean of exponentials is not the exponential of the mean. Which should come last?",
            (
                from_batches(lambda means, *_: means.exp().mean()),
                from_batches(lambda means, tokens, *_: mean_by(tokens, means.exp())),
            ),
        ),
        Mistake(
            "loss-not-exponentiated",
            "your result comes from the right mean loss, but is not e to the power of it.",
            "The loss is in nats, so the base is e, and the power is the loss itself, which is "
            "positive.",
            (
                from_batches(lambda *figures: _right(*figures).log()),
                from_batches(lambda *figures: 2 ** _right(*figures).log()),
                from_batches(lambda *figures: 1 / _right(*figures)),
            ),
        ),
        Mistake(
            "loss-divided-by-all-positions",
            "your count takes in the padding.",
            "Only real targets have a loss. Which part of a batch says how many there are?",
            (
                from_batches(lambda means, n, _, slots: (means @ n / slots.sum()).exp()),
                from_batches(lambda means, n, _, slots: mean_by(slots, means).exp()),
            ),
        ),
        Mistake(
            "total-divided-wrongly",
            "your total is right, but you divided by the names or the batches.",
            "Perplexity is for one token. How many of those were scored?",
            (
                from_batches(lambda means, n, rows, _: (means @ n / rows.sum()).exp()),
                from_batches(lambda means, n, *_: (means @ n / len(n)).exp()),
                # On a long name these overflow in a float32 tensor, and not in a Python float.
                from_batches(lambda means, n, rows, _: (means @ n / rows.sum()).float().exp()),
                from_batches(lambda means, n, *_: (means @ n / len(n)).float().exp()),
            ),
        ),
        Mistake(
            "loss-divided-twice",
            "you added up the batches' means as if they were totals.",
            "`cross_entropy` has divided already, unless its `reduction` says otherwise.",
            from_batches(lambda means, tokens, *_: (means.sum() / tokens.sum()).exp()),
        ),
        Mistake(
            "one-batch-only",
            "your result is the perplexity of a single batch.",
            "Is the `return` inside your loop, or does `=` stand where `+=` should?",
            (
                from_batches(lambda means, *_: means[0].exp()),
                from_batches(lambda means, *_: means[-1].exp()),
            ),
        ),
        Mistake(
            "targets-not-shifted",
            "you scored the logits against the token that the model has just read.",
            "This happens when one part of the batch is both the input and the target. Which part "
            "does the model read, and which holds what comes next?",
            lambda model, batches, pad_id: perplexity_name_by_name(
                model, [(x, x, lengths) for x, _, lengths in batches], pad_id
            ),
        ),
        Mistake(
            "lengths-not-given",
            "the model was not given the batch's lengths.",
            "The bigram can do without them, but a model that packs cannot.",
            error=r"forward\(\) missing 1 required positional argument: 'lengths'"
            r"|^The second argument of `model`",
        ),
        Mistake(
            "tensor-function-on-number",
            "you gave `torch.exp` a Python number.",
            "`.item()` turns a tensor into a number, and numbers have their own `exp`, in `math`.",
            error=r"exp\(\): argument 'input' .*must be Tensor, not float",
        ),
        Mistake(
            *common.OUT_OF_RANGE,
            error=r"Target \d+ is out of bounds|index \d+ is out of bounds",
        ),
        Mistake(
            "class-dim-last",
            "the logits and the targets that reached the loss have shapes that do not fit.",
            "The model gives `(B, T, V)`, and `cross_entropy` looks for the classes on axis 1. "
            "Which two layouts from lesson 06 would do, and which targets go with each?",
            error=common.SHAPES_DO_NOT_FIT,
        ),
        Mistake(
            "view-instead-of-permute",
            "you reshaped the logits to put V before T.",
            "Each slot now holds other slots' logits. Which operation swaps two axes?",
            from_batches(_right, lambda logits: logits.reshape(logits.mT.shape)),
        ),
        Mistake(
            "softmax-before-cross-entropy",
            "the softmax is applied twice.",
            "`cross_entropy` does its own. What should it get?",
            from_batches(_right, lambda logits: logits.softmax(2).mT),
        ),
    ),
    hints=(
        "Keep two running figures: the total loss, and the number of real targets.",
        "`cross_entropy` can total a batch and skip its padding. The lengths give the count.",
        "Divide once, after the loop, and only then take the exponential.",
    ),
)
