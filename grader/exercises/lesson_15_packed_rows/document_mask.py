"""The mask that keeps a query within its document's past."""

import torch
from torch import Tensor

from grader.checking.exercise import Exercise, Mistake, altered
from grader.exercises import catalogue
from grader.exercises.lesson_15_packed_rows import common


def triangles_one_by_one(lengths: Tensor) -> Tensor:
    alone = (torch.ones(length, length, dtype=torch.bool).tril() for length in lengths.tolist())
    return torch.block_diag(*alone)


def batched(lengths: Tensor) -> Tensor:
    document, place = common.documents_of(lengths), common.columns_of(lengths)
    same = document[:, None] == document
    past = place <= place[:, None]
    return same & past


def blocks_from(lengths: Tensor, starts: Tensor) -> Tensor:
    place = common.columns_of(lengths)
    inside = (starts[:, None] <= place) & (place < (starts + lengths)[:, None])
    return (inside[:, :, None] & inside[:, None]).any(0).tril()


def additive(lengths: Tensor, filler: float) -> Tensor:
    return torch.where(batched(lengths), 0.0, filler)


BOTH = "same & past"
DOCUMENTS = "common.documents_of(lengths)"
POSITIONS = "torch.cat([torch.arange(length) for length in lengths])"
BY_POSITION = ("common.columns_of(lengths)", POSITIONS)

document_mask = Exercise(
    "document_mask",
    case=common.only_lengths,
    extremes=True,
    axes={"lengths": "B", "result": "queries keys"},
    reference=triangles_one_by_one,
    mistakes=(
        Mistake(
            "sees-earlier-documents",
            "a query can see every earlier token, in whichever document.",
            "That is the plain causal mask, which suits one document alone. Do you also compare "
            "every query's document id with every key's? That takes a column and a row, and `.T` "
            "does not make a column of a tensor with one axis.",
            altered(batched, BOTH, "past"),
        ),
        Mistake(
            "sees-own-future",
            "a query can see the later tokens of its own document.",
            "The documents are apart, which is all that an encoder needs. But a decoder would read "
            "the token that it must predict. What second condition must a key meet?",
            altered(batched, BOTH, "same"),
        ),
        Mistake(
            "either-condition-enough",
            "a query sees all of its own document, and all the earlier ones.",
            "A key must pass two tests: the same document id, and a column that is not later. Do "
            "you make both tests, and demand both?",
            altered(batched, "&", "|"),
        ),
        Mistake(
            "triangles-face-forward",
            "within a document, a query sees the later keys and not the earlier ones.",
            "Rows are queries and columns are keys, so the past is on and below the diagonal. "
            "Which triangle do you keep?",
            (altered(batched, "<=", ">="), altered(batched, "<=", ">")),
        ),
        Mistake(
            "query-cannot-see-itself",
            "a query cannot see its own token.",
            "Then a document's first token has no key at all. Is a token after itself?",
            altered(batched, "<=", "<"),
        ),
        Mistake(
            "sees-next-token",
            "a query can see the token just after it.",
            "That is the very token that it must predict. Which diagonal should be the last one "
            "that you keep?",
            altered(batched, BOTH, "same.tril(1)"),
        ),
        Mistake(
            "document-mask-inverted",
            "your mask is True on the keys that should be hidden.",
            "Some layers want that. Our decoder, like `scaled_dot_product_attention`, attends "
            "where the mask is True.",
            altered(batched, BOTH, f"~({BOTH})"),
        ),
        Mistake(
            "sees-only-other-documents",
            "a query sees other documents, and not its own.",
            "True means allowed. Should the two document ids be equal, or differ?",
            tuple(altered(batched, BOTH, f"~same {side}") for side in ("", "& past", "& ~past")),
        ),
        Mistake(
            "sees-every-later-token",
            "a query can see every later token, in whichever document.",
            "`tril` leaves zeros above the diagonal. If a zero then means the same document, or "
            "the result is flipped, all of those become True. Which step should come last?",
            (altered(batched, BOTH, "same | ~past"), altered(batched, BOTH, "~past")),
        ),
        Mistake(
            "mask-over-documents",
            "your mask has a row and a column for each document, not for each token.",
            "Queries and keys are tokens, so there are N of each. How can every token get its "
            "document's number?",
            (
                lambda lengths: batched(torch.ones_like(lengths)),
                lambda lengths: torch.ones(len(lengths), len(lengths)).tril().bool(),
            ),
        ),
        Mistake(
            "mask-from-positions",
            "your mask compares positions, which do not tell documents apart.",
            "Every document has a position 0, so each query sees a part of all the others. What "
            "do only the tokens of one document share?",
            (
                altered(batched, BOTH, "past", *BY_POSITION),
                altered(batched, BOTH, "past.tril()", *BY_POSITION),
                altered(batched, DOCUMENTS, POSITIONS),
            ),
        ),
        Mistake(
            "equal-lengths-merged",
            "documents of the same length can see each other.",
            "This happens when a document's length is used as its id. What is different for every "
            "document?",
            altered(batched, DOCUMENTS, "lengths.repeat_interleave(lengths)"),
        ),
        common.ALL_START_AT_ZERO.by(lambda lengths: blocks_from(lengths, 0 * lengths)),
        common.LENGTHS_NOT_ADDED_UP.by(
            lambda lengths: blocks_from(lengths, common.starts_not_added_up(lengths))
        ),
        common.BOUNDARY_ONE_LATE.by(altered(batched, "documents_of", "documents_one_late")),
        common.BOUNDARY_ONE_EARLY.by(
            altered(
                batched,
                DOCUMENTS,
                "torch.bucketize(common.columns_of(lengths) + 2, lengths.cumsum(0))",
            ),
            altered(
                batched,
                DOCUMENTS,
                "torch.bucketize(common.columns_of(lengths) + 2, lengths.cumsum(0)[:-1])",
            ),
        ),
        catalogue.FLOAT_ZERO_ONE_MASK.by(lambda lengths: batched(lengths).float()),
        Mistake(
            "document-mask-additive",
            "you returned the form that is added to the scores.",
            "It hides the right keys, but this exercise asks for True and False.",
            (
                lambda lengths: additive(lengths, -torch.inf),
                lambda lengths: additive(lengths, torch.finfo().min),
                lambda lengths: additive(lengths, -1e9),
            ),
        ),
        common.ONE_COUNT_FOR_EACH,
        common.REPEAT_NOT_INTERLEAVE,
    ),
    hints=(
        "There are two conditions: the same document, and not later. Make a grid for each.",
        "Comparing a column of document ids with a row of them gives the first grid. The second "
        "is a lower triangle, with its diagonal.",
    ),
)
