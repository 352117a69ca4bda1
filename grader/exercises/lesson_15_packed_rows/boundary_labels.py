"""Labels that never ask one document to predict the next."""

import torch
from torch import Tensor
from torch.nn.functional import pad

from grader.checking.exercise import Exercise, Inputs, Layout, Mistake, altered
from grader.exercises.lesson_15_packed_rows import common

IGNORED = -100


def packed_labels(layout: Layout) -> Inputs:
    return {"labels": torch.cat(layout.sequences()), "lengths": layout.length_tensor()}


def some_ignored_already() -> Inputs:
    labels = torch.tensor([IGNORED, IGNORED, 4, 2, 7, IGNORED, 0, IGNORED, 5, 300])
    return {"labels": labels, "lengths": torch.tensor([4, 3, 3])}


def label_one_by_one(labels: Tensor, lengths: Tensor) -> Tensor:
    documents = labels.split(lengths.tolist())
    return torch.cat([pad(document[1:], (1, 0), value=IGNORED) for document in documents])


def batched(labels: Tensor, lengths: Tensor) -> Tensor:
    starts = common.starts_of(lengths)
    result = labels.clone()
    result[starts] = IGNORED
    return result


STARTS = "common.starts_of(lengths)"
LASTS = "lengths.cumsum(0) - 1"
RETURN = "return result"

boundary_labels = Exercise(
    "boundary_labels",
    case=packed_labels,
    extra_cases=(some_ignored_already,),
    extremes=True,
    axes={"labels": "N", "lengths": "B", "result": "N"},
    reference=label_one_by_one,
    mistakes=(
        Mistake(
            "boundaries-still-scored",
            "the first token of each later document is still a label.",
            "So the end of one document is asked to predict the start of the next. `index_fill` "
            "and `masked_fill` return a new tensor: if you use one, is its result kept? Do you "
            "reach every start?",
            (altered(batched, "[starts]", "[:0]"), altered(batched, "[starts]", "[0]")),
        ),
        Mistake(
            "last-label-ignored",
            "you put -100 on the last token of a document.",
            "That is the place for it in labels that are already shifted. These are not: the loss "
            "will pair each label with the token before it. Which label is then paired with a "
            "token of another document?",
            (
                altered(batched, STARTS, LASTS),
                altered(batched, STARTS, f"({LASTS})[:-1]"),
                altered(batched, STARTS, f"torch.cat([{STARTS}, {LASTS}])"),
                altered(batched, STARTS, f"pad({LASTS}, (1, 0))"),
            ),
        ),
        Mistake(
            "row-start-still-labelled",
            "the row's very first token does not always get -100.",
            "The shift drops that one while it stays in column 0. But it starts a document like "
            "any other, and would be scored if this row were joined to another.",
            (
                altered(batched, "[starts]", "[starts[1:]]"),
                altered(batched, "[starts]", "[starts if len(starts) > 1 else starts[1:]]"),
            ),
        ),
        Mistake(
            "last-start-missed",
            "the last document's first token keeps its label.",
            "Of the B + 1 offsets, only the last is not a start. How many do you use?",
            (
                altered(batched, "[starts]", "[starts[:-1]]"),
                altered(batched, "[starts]", "[starts[1:-1]]"),
            ),
        ),
        Mistake(
            "labels-compared-with-offsets",
            "you put -100 where a label's value equals an offset.",
            "An offset is a column, and a label is a token's id. Which of them says where a "
            "document starts?",
            (
                altered(batched, "[starts]", "[torch.isin(labels, starts)]"),
                altered(
                    batched, "[starts]", "[torch.isin(labels, pad(lengths.cumsum(0), (1, 0)))]"
                ),
            ),
        ),
        Mistake(
            "packed-labels-shifted",
            "your labels have moved by one slot.",
            "The loss does the shift, so they would be shifted twice. Leave each label under its "
            "own token.",
            (
                altered(batched, RETURN, f"{RETURN}.roll(-1)"),
                altered(batched, RETURN, f"{RETURN}[1:]"),
                altered(batched, ".clone()", ".roll(-1)"),
                altered(batched, ".clone()", ".roll(1)"),
            ),
        ),
        Mistake(
            "second-label-ignored",
            "you put -100 one slot after each document's start.",
            "A document's second token is predicted from its first, which is fair. An offset is "
            "already the column of the first token.",
            (
                altered(batched, "[starts]", "[starts + 1]"),
                altered(batched, "[starts]", "[(starts + 1).clamp(max=len(labels) - 1)]"),
            ),
        ),
        Mistake(
            "boundary-filler-is-a-class",
            "the right labels are replaced, but not with -100.",
            "`cross_entropy` skips only its `ignore_index`. It scores 0 like any other class, and "
            "refuses other negative labels.",
            tuple(altered(batched, "= IGNORED", put) for put in ("= 0", "= -1", "= 100", "-= 100")),
        ),
        Mistake(
            "document-ids-as-starts",
            "you put -100 on a run of labels at the start of the row.",
            "A document id is not a column, and id 0 is the whole first document. What is 0 at "
            "every document's first token, or lists those columns?",
            (
                altered(batched, STARTS, "common.documents_of(lengths)"),
                altered(batched, STARTS, "common.documents_of(lengths) == 0"),
            ),
        ),
        Mistake(
            "only-boundaries-labelled",
            "you kept the first label of each document, and ignored the rest.",
            "`masked_fill` overwrites where its mask is True, and `where` takes its first choice "
            "there. Where is yours True?",
            altered(
                batched,
                "labels.clone()",
                "torch.full_like(labels, IGNORED)",
                "] = IGNORED",
                "] = labels[starts]",
            ),
        ),
        Mistake(
            "boundary-labels-removed",
            "the first label of each document is gone, and the row is shorter.",
            "Every later label then lies under the wrong token. Keep all N slots.",
            lambda labels, lengths: torch.cat(
                [part[1:] for part in labels.split(lengths.tolist())]
            ),
        ),
        Mistake(
            "last-offset-is-no-token",
            "you used N as an index.",
            "The last offset is where the row ends, and no token is there. Which offsets are "
            "starts?",
            error=r"index (\d+) is out of bounds for dimension 0 with size \1\b",
        ),
        common.LENGTHS_NOT_ADDED_UP.by(
            altered(batched, STARTS, "lengths"),
            altered(batched, STARTS, "lengths - 1"),
            altered(batched, STARTS, "lengths[:-1]"),
            altered(batched, STARTS, "common.starts_not_added_up(lengths)"),
        ),
    ),
    hints=(
        "Which columns hold the first token of a document? You have worked them out before.",
        "Copy the labels, and assign to the copy at those columns. One of the B + 1 offsets is "
        "not a start.",
    ),
)
