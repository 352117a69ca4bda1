"""The mean of each document in a packed row."""

import torch
from torch import Tensor

from grader.checking.exercise import Exercise, Inputs, Layout, Mistake, altered
from grader.exercises import catalogue
from grader.exercises.lesson_15_packed_rows import common


def packed_values(layout: Layout) -> Inputs:
    values = layout.values(sum(layout.lengths), layout.hidden)
    return {"values": values, "lengths": layout.length_tensor()}


def means_one_by_one(values: Tensor, lengths: Tensor) -> Tensor:
    return torch.stack([document.mean(0) for document in values.split(lengths.tolist())])


def batched(values: Tensor, lengths: Tensor) -> Tensor:
    document = common.documents_of(lengths)
    totals = torch.zeros(len(lengths), values.size(1)).index_add(0, document, values)
    return totals / lengths[:, None]


def means_from(values: Tensor, lengths: Tensor, starts: Tensor) -> Tensor:
    spans = zip(starts, lengths, strict=True)
    return torch.stack([values[start : start + length].mean(0) for start, length in spans])


def by_running_total(values: Tensor, lengths: Tensor) -> Tensor:
    running = torch.cat([values[:1] * 0, values.cumsum(0)])
    starts, ends = common.starts_of(lengths), lengths.cumsum(0)
    return (running[ends] - running[starts]) / lengths[:, None]


NO_ZERO_IN_FRONT = ("torch.cat([values[:1] * 0, values.cumsum(0)])", "values.cumsum(0)")
ZEROS = "torch.zeros(len(lengths), values.size(1))"
DIVISOR = "/ lengths[:, None]"
ADD = ".index_add(0, document, values)"
OTHER_COUNTS = (
    "len(values)",
    "len(lengths)",
    "values.size(1)",
    "lengths.max()",
    "lengths.float().mean()",
    "lengths.cumsum(0)[:, None]",
)

segment_mean = Exercise(
    "segment_mean",
    case=packed_values,
    extremes=True,
    axes={"values": "N H", "lengths": "B", "result": "B H"},
    no_loop=True,
    reference=means_one_by_one,
    mistakes=(
        Mistake(
            "mean-of-whole-row",
            "you averaged over the whole row.",
            "That is right for one document alone. Here the row holds B of them, and each needs "
            "a mean of its own. What says which document a token is in?",
            (
                lambda values, lengths: values.mean(0),
                lambda values, lengths: values.mean(0).expand(len(lengths), -1),
                lambda values, lengths: values.sum(0) / lengths[:, None],
            ),
        ),
        Mistake(
            "document-totals-not-divided",
            "you have each document's total, where its mean is wanted.",
            "The right tokens are added up. What is left to divide by?",
            altered(batched, DIVISOR, ""),
        ),
        Mistake(
            "divisor-not-own-length",
            "your totals are right, but they are not divided by each document's own length.",
            "A mean must not depend on what else is in the row. How many tokens went into each "
            "total?",
            tuple(altered(batched, DIVISOR, f"/ {count}") for count in OTHER_COUNTS),
        ),
        Mistake(
            "starting-zero-counted",
            "each document is divided by one more than its length.",
            "`scatter_reduce` and `index_reduce` do this by default: the zero that they start from "
            "counts as one of the values. Which argument leaves it out?",
            altered(batched, DIVISOR, "/ (lengths[:, None] + 1)"),
        ),
        catalogue.LENGTHS_DIVIDE_FEATURES.by(altered(batched, DIVISOR, "/ lengths")),
        Mistake(
            "repeats-overwrite",
            "only the last token of each document reaches its total.",
            "`totals[document] += values` and `scatter` write to a row once for each token, and "
            "each write replaces the one before. Which method adds them all?",
            (
                lambda values, lengths: values[lengths.cumsum(0) - 1] / lengths[:, None],
                lambda values, lengths: values[lengths.cumsum(0) - 1],
            ),
        ),
        Mistake(
            "totals-dropped",
            "every value of your result is 0.",
            "`index_add` and `scatter_add` return a new tensor, and leave the old one as it was. "
            "Did you keep what they returned?",
            altered(batched, ADD, ""),
        ),
        Mistake(
            "first-feature-only",
            "only the first feature is added up.",
            "`scatter_add` does not broadcast: it reads just as much of the values as its index "
            "covers. What shape must the index have?",
            altered(batched, ADD, ".scatter_add(0, document[:, None], values)"),
        ),
        Mistake(
            "earlier-documents-in-total",
            "each total also holds all the documents before it.",
            "A running total does not start again at a boundary. What must be taken away from it?",
            (
                lambda values, lengths: values.cumsum(0)[lengths.cumsum(0) - 1] / lengths[:, None],
                lambda values, lengths: (
                    values.cumsum(0)[lengths.cumsum(0) - 1] / lengths.cumsum(0)[:, None]
                ),
            ),
        ),
        Mistake(
            "running-total-misread",
            "your totals do not cover exactly each document's tokens.",
            "A running total includes the slot that it stands on, so the total before a document "
            "is one slot before its start. What is it before the first document?",
            tuple(
                altered(by_running_total, *NO_ZERO_IN_FRONT, "[ends]", end, "[starts]", start)
                for end, start in (
                    ("[ends - 1]", "[starts]"),
                    ("[ends - 1]", "[starts - 1]"),
                    ("[ends - 1]", "[(starts - 1).clamp(min=0)]"),
                    ("[ends]", "[starts]"),
                )
            ),
        ),
        Mistake(
            "totals-averaged",
            "you took a mean of the totals.",
            "By then the tokens are already added up, and the axes that are left are the documents "
            "and the features. What turns one total into a mean?",
            tuple(altered(batched, DIVISOR, f".mean({axis})") for axis in (0, 1)),
        ),
        Mistake(
            "features-merged",
            "a document's H features are merged into one number.",
            "Each feature has a mean of its own. Only the axis of the tokens should go.",
            (
                lambda values, lengths: batched(values, lengths).mean(1),
                lambda values, lengths: batched(values, lengths).sum(1),
            ),
        ),
        Mistake(
            "means-end-to-end",
            "your means are right, but they lie end to end on one axis.",
            "`torch.cat` joins along an axis that is there. The result needs a row for each "
            "document.",
            lambda values, lengths: batched(values, lengths).flatten(),
        ),
        Mistake(
            "values-looked-up-by-document",
            "you used the document ids to pick rows of `values`.",
            "Row 2 of `values` is token 2, not document 2. The ids say where each token should go, "
            "not where to fetch it from.",
            (
                lambda values, lengths: values[common.documents_of(lengths)].mean(0),
                altered(batched, ", values)", ", values[document])"),
            ),
        ),
        Mistake(
            "next-token-in-mean",
            "each mean takes in the first token of the next document.",
            "An offset is already one past a document's last token, as the end of a slice must be.",
            lambda values, lengths: means_from(values, lengths + 1, common.starts_of(lengths)),
        ),
        Mistake(
            "totals-of-wrong-shape",
            "the tensor that you add into does not have the shape that is needed.",
            "It must have a row for each document, and as many features as the values. What shape "
            "is the result?",
            (
                altered(batched, ZEROS, "torch.zeros_like(values)"),
                altered(batched, ZEROS, "torch.zeros_like(values)", DIVISOR, "/ lengths"),
            ),
            error=r"source tensor shape must match self tensor shape, excluding",
        ),
        Mistake(
            "scatter-index-lacks-axis",
            "your index has fewer axes than the tensors that it goes with.",
            "`scatter_add` and `gather` want an index entry for every value. `index_add` wants "
            "one for every row.",
            error=r"Index tensor must have the same number of dimensions",
        ),
        Mistake(
            "totals-are-integers",
            "floats were added into a tensor of another dtype.",
            "`zeros_like` and `new_zeros` take the dtype of the tensor that they start from. Which "
            "input holds the floats?",
            error=r"index_add_?\(\): self \(\w+\) and source \(Float\) must have the same"
            r"|scatter\w*\(\): Expected self.dtype to be equal to src.dtype",
        ),
        common.ALL_START_AT_ZERO.by(
            lambda values, lengths: means_from(values, lengths, 0 * lengths)
        ),
        common.LENGTHS_NOT_ADDED_UP.by(
            lambda values, lengths: means_from(values, lengths, common.starts_not_added_up(lengths))
        ),
        common.BOUNDARY_ONE_LATE.by(altered(batched, "documents_of", "documents_one_late")),
        common.DOCUMENTS_OF_ONE_SIZE.by(
            lambda values, lengths: values.view(len(lengths), -1, values.size(1)).mean(1)
        ),
        common.ONE_COUNT_FOR_EACH,
        common.REPEAT_NOT_INTERLEAVE,
    ),
    hints=(
        "First give each of the N tokens the number of its document.",
        "Start from zeros `(B, H)`, and add each token's features into its document's row.",
        "Then divide each row by its own length. The divisor must be a column.",
    ),
)
