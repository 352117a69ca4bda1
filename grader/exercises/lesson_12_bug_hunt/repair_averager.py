"""A mean over a GRU's outputs, which counts the padding."""

from torch import Tensor

from grader.checking.exercise import altered
from grader.exercises import catalogue
from grader.exercises.lesson_12_bug_hunt import common
from grader.exercises.shared.steps import is_real


def batched(layers: common.Layers, ids: Tensor, lengths: Tensor) -> Tensor:
    outputs = common.states(layers, ids)
    total = (outputs * is_real(ids, lengths)).sum(1)
    mean = total / lengths[:, None]
    return layers.head(mean)


repair_averager = common.repair(
    "repair_averager",
    alone=lambda layers, word: layers.head(common.states(layers, word).mean(0)),
    mistakes=(
        catalogue.DIVIDED_BY_WIDTH.by(
            altered(batched, "lengths[:, None]", "ids.size(1)"),
            altered(batched, "[:, None]", ".max()"),
        ),
        catalogue.MEAN_OVER_PADDING.by(altered(batched, "(mean)", "(outputs.mean(1))")),
        catalogue.SUM_INCLUDES_PADDING.by(altered(batched, "* is_real(ids, lengths)", "")),
        catalogue.SUM_NOT_DIVIDED.by(altered(batched, "/ lengths[:, None]", "")),
        catalogue.DIVIDED_BY_BATCH_TOTAL.by(altered(batched, "[:, None]", ".sum()")),
        catalogue.LENGTHS_DIVIDE_FEATURES.by(altered(batched, "[:, None]", "")),
        catalogue.LENGTH_MASK_OFF_BY_ONE.by(altered(batched, "ids, lengths)", "ids, lengths + 1)")),
        common.MODEL_CHANGED.by(
            altered(batched, "(mean)", "(outputs[range(len(ids)), lengths - 1])")
        ),
    ),
    hints=(
        "A mean is a sum divided by a count. The trials show that one of the two is right.",
        "Add up along time yourself. Then divide each row by a number of its own.",
    ),
)
