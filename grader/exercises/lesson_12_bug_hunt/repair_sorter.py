"""A GRU over sorted rows, which are not put back."""

from torch import Tensor

from grader.checking.exercise import Mistake, altered
from grader.exercises import catalogue
from grader.exercises.lesson_12_bug_hunt import common
from grader.exercises.shared.lstms import pack


def batched(layers: common.Layers, ids: Tensor, lengths: Tensor) -> Tensor:
    order = lengths.argsort(descending=True, stable=True)
    h_n = layers.gru(pack(layers.embedding(ids[order]), lengths[order]))[1]
    return layers.head(h_n[0][order.argsort()])


INVERSE = "order.argsort()"

repair_sorter = common.repair(
    "repair_sorter",
    alone=lambda layers, word: layers.head(layers.gru(layers.embedding(word))[1][0]),
    mistakes=(
        catalogue.UNSORT_WITH_FORWARD_PERMUTATION.by(altered(batched, INVERSE, "order")),
        catalogue.ORDER_NOT_RESTORED.by(
            altered(batched, INVERSE, ":"),
            ask="Were the rows already in place when you moved them?",
        ),
        Mistake(
            "order-reversed",
            "your rows come back in a wrong order, one that reversing gives and undoing does not.",
            "Reading `order` backwards, or sorting the lengths the other way, does not put the "
            "rows back. For `order = [2, 0, 1]`, in which place is row 0 now?",
            tuple(altered(batched, INVERSE, x) for x in ("order.flip(0)", "lengths.argsort()")),
        ),
        catalogue.STATE_ASSUMED_BATCH_FIRST.by(altered(batched, "h_n[0]", "h_n")),
        Mistake(
            "unsorted-twice",
            "your rows are moved by the inverse of the sort, once too often.",
            "This happens with `enforce_sorted=False`, where packing sorts the rows and the GRU "
            "puts `h_n` back in order. What is left for you to do then?",
            altered(batched, "ids[order]", "ids", "lengths[order]", "lengths"),
        ),
        catalogue.RNN_RUN_OVER_PADDING.by(altered(batched, "pack(", "(", ", lengths[order]", "")),
    ),
    hints=(
        "For dog, ox and lynx, `order` is `[2, 0, 1]`. Apply it twice on paper. Where is dog?",
        "You need the inverse of `order`, as in lesson 03. Or let packing sort and unsort for you.",
    ),
)
