"""The look-up written as a matrix product."""

import torch
import torch.nn.functional as F
from torch import Tensor

from grader.checking.exercise import Exercise, Inputs, Layout, Mistake, altered
from grader.exercises import catalogue


def table_and_ids(layout: Layout) -> Inputs:
    # Only the first cases use the last row, so elsewhere V cannot be read off the ids.
    ids = torch.randint(layout.classes - 1, (layout.batch, layout.width))
    if layout.readable:
        ids[0, 0] = layout.classes - 1
    return {"table": layout.values(layout.classes, layout.embedding), "ids": ids}


def one_id() -> Inputs:
    return {"table": torch.tensor([[-300.0, 0], [1, 2], [3, 4]]), "ids": torch.tensor([[0]])}


def one_id_at_a_time(table: Tensor, ids: Tensor) -> tuple[Tensor, Tensor]:
    rows = ids.tolist()
    one_hot = [[[float(slot == i) for slot in range(len(table))] for i in row] for row in rows]
    vectors = table.unbind()
    return torch.tensor(one_hot), torch.stack([torch.stack([vectors[i] for i in r]) for r in rows])


def batched(table: Tensor, ids: Tensor) -> tuple[Tensor, Tensor]:
    one_hot = F.one_hot(ids, len(table)).float()
    return one_hot, one_hot @ table


one_hot_lookup = Exercise(
    "one_hot_lookup",
    case=table_and_ids,
    extra_cases=(one_id,),
    extremes=True,
    axes={"table": "V E", "ids": "B T", "result[0]": "B T V", "result[1]": "B T E"},
    reference=one_id_at_a_time,
    mistakes=(
        Mistake(
            "one-hot-sized-by-batch",
            "your one-hot vectors stop at the largest id in the batch.",
            "Their length then depends on which tokens happen to be there, and fits the table only "
            "by luck. What fixes V, whatever the batch holds?",
            (altered(batched, ", len(table)", ""), lambda t, ids: (F.one_hot(ids).float(), t[ids])),
        ),
        Mistake(
            "one-hot-not-float",
            "you used integers or bools where floats are needed.",
            "Most likely they are the one-hot vectors: `F.one_hot` gives integers, and `@` wants "
            "the same dtype on both sides. Did you convert them, and return the converted ones?",
            altered(batched, "return one_hot", "return one_hot.long()"),
            error=r"(have the same dtype|expected scalar type).*(?i:long|int|bool)",
        ),
        Mistake(
            "product-of-two-axes-only",
            "you used a product that does not take a `(B, T, V)` tensor and a table.",
            "`mm` wants two axes on each side, and `bmm` three. Which product takes any number?",
            error=r"self must be a matrix|batch2 must be a 3D tensor",
        ),
        catalogue.ELEMENTWISE_PRODUCT.by(altered(batched, "@", "*")),
    ),
    hints=(
        "`F.one_hot` takes ids of any shape, and adds an axis. Tell it how long to make that axis.",
        "V is the number of rows in the table. The batch may not use them all.",
        "Make the one-hot tensor float. `@` treats its B and T axes as so many separate vectors.",
    ),
)
