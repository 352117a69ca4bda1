"""A model's perplexity over many batches."""

import math
from dataclasses import replace
from statistics import fmean

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.utils.data import DataLoader

from grader.checking.exercise import Answer, Exercise, Inputs, Mistake, Unusable, altered
from grader.checking.layouts import LAYOUTS, Layout
from grader.exercises import catalogue
from grader.exercises.lesson_08_names.common import Batch, collated, item_of, items_and_pad_id
from grader.exercises.shared.losses import FRAGILE_LOGS, SHAPES_DO_NOT_FIT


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
        "batches": [collated(**items_and_pad_id(each)) for each in layouts],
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
    groups = ([[1, 0, 1, 1], [0], [1, 1]], [[1, 1, 0]])
    batches = [collated([item_of(ids, 2) for ids in names], 3) for names in groups]
    return {"model": model, "batches": batches, "pad_id": 3}


def perplexity_name_by_name(model: nn.Module, batches: list[Batch], pad_id: int) -> float:
    losses: list[float] = []
    for batch in batches:
        for x, y, length in zip(*batch, strict=True):
            logits = model(x[None, :length], length[None])[0]
            losses += F.cross_entropy(logits, y[:length], reduction="none").tolist()
    return math.exp(fmean(losses))


def batched(model: nn.Module, batches: list[Batch], pad_id: int) -> float:
    total, count = 0.0, 0
    for x, y, lengths in batches:
        logits = model(x, lengths)
        loss = F.cross_entropy(logits.mT, y, ignore_index=pad_id).item()
        tokens = int(lengths.sum())
        total += loss * tokens
        count += tokens
    return math.exp(total / count)


def from_logs(log_softmax: Answer) -> Answer:
    """An answer that works out its own log-probabilities."""

    def answer(model: nn.Module, batches: list[Batch], pad_id: int) -> Tensor:
        real = [(model(x, lengths)[y != pad_id], y[y != pad_id]) for x, y, lengths in batches]
        logits, targets = map(torch.cat, zip(*real, strict=True))
        return F.nll_loss(log_softmax(logits), targets).exp()

    return answer


# On a long name a float32 tensor overflows, where a Python float does not.
IN_FLOAT32 = ("math.exp(total / count)", "torch.tensor(total / count).exp()")

name_perplexity = Exercise(
    "name_perplexity",
    case=model_and_batches,
    layouts=LAYOUTS[:7],
    extra_cases=(batches_from_a_loader, confident_model),
    extremes=True,
    gradients=False,
    reference=perplexity_name_by_name,
    mistakes=(
        catalogue.LOG_AFTER_SOFTMAX.by(*map(from_logs, FRAGILE_LOGS)),
        catalogue.MEAN_OF_BATCH_MEANS.by(
            altered(batched, "int(lengths.sum())", "1"),
            altered(batched, "int(lengths.sum())", "len(y)"),
        ),
        Mistake(
            "batches-weighted-by-slots",
            "you weighted each batch's mean by its slots, padding included.",
            "That mean is over the real targets alone. Which part of a batch says how many?",
            altered(batched, "int(lengths.sum())", "y.numel()"),
        ),
        Mistake(
            "mean-of-perplexities",
            "you averaged the batches' perplexities.",
            "The mean of exponentials is not the exponential of the mean. Which should come last?",
            (
                lambda model, batches, pad: fmean(batched(model, [b], pad) for b in batches),
                altered(batched, "math.exp", "", "loss *", "math.exp(loss) *"),
            ),
        ),
        catalogue.LOSS_DIVIDED_BY_ALL_POSITIONS.by(altered(batched, "+= tokens", "+= y.numel()")),
        catalogue.TOTAL_DIVIDED_WRONGLY.by(
            altered(batched, "+= tokens", "+= len(y)"),
            altered(batched, "+= tokens", "+= 1"),
            altered(batched, "+= tokens", "+= len(y)", *IN_FLOAT32),
            altered(batched, "+= tokens", "+= 1", *IN_FLOAT32),
        ),
        catalogue.LOSS_DIVIDED_TWICE.by(altered(batched, "loss * tokens", "loss")),
        catalogue.TARGETS_NOT_SHIFTED.by(altered(batched, "mT, y", "mT, x")),
        catalogue.PAD_ID_LOOKED_UP.by(error=r"(Target|index) \d+ is out of bounds"),
        catalogue.CLASS_DIM_LAST.by(error=SHAPES_DO_NOT_FIT),
        catalogue.VIEW_INSTEAD_OF_PERMUTE.by(altered(batched, ".mT", ".reshape(logits.mT.shape)")),
        catalogue.SOFTMAX_BEFORE_CROSS_ENTROPY.by(altered(batched, ".mT", ".softmax(2).mT")),
    ),
    hints=(
        "Keep two running figures: the total loss, and the number of real targets.",
        "`cross_entropy` can total a batch and skip its padding. The lengths give the count.",
        "Divide once, after the loop, and only then take the exponential.",
    ),
)
