"""What `nn.Linear` computes, from its weight and its bias."""

from torch import Tensor, nn

from grader.checking.exercise import Exercise, Inputs, Layout, Mistake, altered
from grader.exercises import catalogue
from grader.exercises.lesson_05_linear import common


def weight_bias_and_outputs(layout: Layout) -> Inputs:
    linear = common.linear_for(layout)
    return {
        "weight": linear.weight.detach(),
        "bias": linear.bias.detach(),
        "outputs": layout.steps(),
    }


def score_each_step(weight: Tensor, bias: Tensor, outputs: Tensor) -> Tensor:
    return common.row_by_row(lambda row: (row[:, None] * weight).sum(2) + bias, outputs)


def batched(weight: Tensor, bias: Tensor, outputs: Tensor) -> Tensor:
    return outputs @ weight.T + bias


linear_by_hand = Exercise(
    "linear_by_hand",
    case=weight_bias_and_outputs,
    extremes=True,
    axes={"weight": "V H", "outputs": "B T H", "result": "B T V"},
    reference=score_each_step,
    mistakes=(
        Mistake(
            "weight-not-transposed",
            "you multiplied by the weight as it is stored, `(V, H)`.",
            "`@` combines the last axis on its left, H, with the first on its right. That is an "
            "error here, or silently wrong when V equals H. What shape must the right side have?",
            (altered(batched, ".T", ""), altered(batched, ".T + bias", "")),
        ),
        Mistake(
            "weight-on-the-left",
            "you put the weight on the left of the batch.",
            "That suits one state, but on a batch it combines H with the time axis. "
            "Which side of `@` has its last axis used up?",
            (lambda w, b, x: w @ x + b, lambda w, b, x: w.T @ x + b),
        ),
        catalogue.VIEW_INSTEAD_OF_PERMUTE.by(altered(batched, ".T", ".reshape(-1, len(bias))")),
        catalogue.ELEMENTWISE_PRODUCT.by(
            altered(batched, "@", "*"), altered(batched, "@", "*", ".T", "")
        ),
        Mistake(
            "matrix-only-product",
            "a product was given a tensor with a number of axes that it does not take.",
            "`dot` takes two vectors, `mm` two matrices and `bmm` two batches of matrices. "
            "Which product keeps any axes in front?",
            error=r"must be a matrix|must be a 3D tensor|1D tensors expected",
        ),
        common.SOFTMAX_APPLIED.by(lambda w, b, x: batched(w, b, x).softmax(2)),
        common.NEW_LAYER.by(lambda w, b, x: nn.Linear(w.size(1), len(w))(x)),
    ),
    hints=(
        "One matrix product does the multiplying and the adding up, for every step and class.",
        "`outputs` ends in H, so the matrix on the right must be `(H, V)`. The weight is `(V, H)`.",
        "After the product the last axis is V, so the bias broadcasts as it is.",
    ),
)
