"""A collate function that pads inputs and targets alike."""

from grader.checking import general_mistakes
from grader.checking.exercise import Exercise, altered
from grader.exercises import catalogue
from grader.exercises.lesson_08_names.common import PAD_ID_NOT_USED, collated, items_and_pad_id

collate_names = Exercise(
    "collate_names",
    case=items_and_pad_id,
    extremes=True,
    axes={"result[0]": "B T", "result[1]": "B T", "result[2]": "B"},
    reference=collated,
    mistakes=(
        catalogue.PAD_ID_ASSUMED_ZERO.by(
            lambda items, _: collated(items, 0),
            altered(collated, "xs, pad_id", "xs, 0"),
            altered(collated, "ys, pad_id", "ys, 0"),
        ),
        PAD_ID_NOT_USED.by(
            lambda items, _: collated(items, 27), altered(collated, "ys, pad_id", "ys, -100")
        ),
        catalogue.PAD_OUTPUT_TIME_MAJOR.by(
            altered(collated, "x, y,", "x.T, y.T,"),
            altered(collated, "x, y,", "x, y.T,"),
            altered(collated, "x, y,", "x.T, y.T,", "xs, pad_id", "xs, 0", "ys, pad_id", "ys, 0"),
        ),
        catalogue.LENGTHS_AFTER_PADDING.by(altered(collated, "(lengths)", "([len(r) for r in x])")),
        catalogue.LENGTHS_AS_LIST.by(altered(collated, "torch.tensor", "list")),
        catalogue.TARGETS_NOT_SHIFTED.by(
            altered(collated, "(ys", "(xs"), altered(collated, "(xs", "(ys")
        ),
        general_mistakes.FLOAT_TOKEN_IDS.by(altered(collated, "x, y,", "x.float(), y.float(),")),
        catalogue.ORDER_NOT_RESTORED.by(
            lambda items, pad_id: collated(sorted(items, key=lambda item: -item[2]), pad_id)
        ),
    ),
    hints=(
        "First regroup: from a list of triples to all the `x`, all the `y` and all the lengths.",
        "`zip(*items)` does the regrouping. Then pad twice, in the same way.",
    ),
)
