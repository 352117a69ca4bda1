"""A PackedSequence's `data`, worked out by hand."""

import torch
from torch import Tensor

from grader.checking import general_mistakes
from grader.checking.exercise import Exercise, Inputs, Layout, Mistake, altered
from grader.exercises import catalogue
from grader.exercises.shared.lstms import pack


def sorted_ids(layout: Layout) -> Inputs:
    """No two ids are equal, so that each has one right place. 0 is real and the padding is junk."""
    ids = torch.randperm(layout.batch * layout.width).view(layout.batch, layout.width) + 1
    ids[0, 0] = 0
    return {"padded": ids, "lengths": layout.length_tensor().sort(descending=True).values}


def repeated_ids() -> Inputs:
    """Real ids equal each other, and those in the padding."""
    return {"padded": torch.tensor([[7, 7, 0], [7, 0, 7]]), "lengths": torch.tensor([3, 1])}


def list_step_by_step(padded: Tensor, lengths: Tensor) -> Tensor:
    steps, rows = range(padded.size(1)), list(zip(padded.tolist(), lengths.tolist(), strict=True))
    return torch.tensor([row[t] for t in steps for row, length in rows if t < length])


def batched(padded: Tensor, lengths: Tensor) -> Tensor:
    real = torch.arange(padded.size(1)) < lengths[:, None]
    return padded.T[real.T]


packed_data = Exercise(
    "packed_data",
    case=sorted_ids,
    extra_cases=(repeated_ids,),
    extremes=True,
    axes={"padded": "B T", "result": "N"},
    reference=list_step_by_step,
    mistakes=(
        Mistake(
            "packed-row-by-row",
            "you listed one whole row after another.",
            "A mask picks values in reading order, along each row. Packing goes down each column: "
            "every row's step 0, then every row's step 1. How can columns become rows?",
            altered(batched, "padded.T[real.T]", "padded[real]"),
        ),
        catalogue.PAD_ID_ASSUMED_ZERO.by(
            lambda padded, lengths: padded.T[padded.T != 0],
            lambda padded, lengths: padded[padded != 0],
            ask="Here none is given: only the lengths say what is real.",
        ),
        catalogue.LENGTH_MASK_OFF_BY_ONE.by(altered(batched, "<", "<=")),
        catalogue.MASK_INVERTED.by(altered(batched, "real.T", "~real.T")),
        catalogue.VIEW_INSTEAD_OF_PERMUTE.by(
            altered(batched, "padded.T", "padded.view(-1, len(padded))")
        ),
        catalogue.WIDTH_IGNORED.by(altered(batched, "padded.size(1)", "lengths.max()")),
        general_mistakes.PACKED_USED_AS_TENSOR.by(pack),
    ),
    hints=(
        "Picking with a mask reads along the rows. You want to read down the columns.",
        "In the time-major layout, `(T, B)`, each step is a row. `.T` transposes a 2-D tensor.",
        "Make the mask from the lengths. Transpose both it and the batch, then index.",
    ),
)
