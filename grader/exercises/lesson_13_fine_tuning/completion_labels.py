"""Labels that keep the completion, and neither the prompt nor the padding."""

import random

import torch
from torch import Tensor

from grader.checking.exercise import Exercise, Inputs, Layout, Mistake, altered
from grader.checking.general_mistakes import TENSOR_USED_AS_NUMBER
from grader.exercises import catalogue
from grader.exercises.lesson_13_fine_tuning.common import IGNORED


def joined_rows(layout: Layout) -> Inputs:
    """Odd rows end in the pad id, as an EOS does."""
    ids = layout.ids()
    for row in range(1, layout.batch, 2):
        ids[row, layout.lengths[row] - 1] = layout.pad_id
    prompts = [random.randint(min(1, n - 1), n - 1) for n in layout.lengths]
    return {"ids": ids, "prompt_lengths": torch.tensor(prompts), "lengths": layout.length_tensor()}


def edge_rows() -> Inputs:
    """No prompt, no completion, and a completion that holds the prompt's ids and the pad id."""
    return {
        "ids": torch.tensor([[3, 0, 4, 2, 2], [1, 5, 2, 2, 2], [9, 6, 2, 9, 2], [7, 8, 7, 3, 8]]),
        "prompt_lengths": torch.tensor([0, 2, 2, 1]),
        "lengths": torch.tensor([4, 2, 5, 3]),
    }


def label_one_by_one(ids: Tensor, prompt_lengths: Tensor, lengths: Tensor) -> Tensor:
    labels = torch.full_like(ids, IGNORED)
    for row, (start, end) in enumerate(zip(prompt_lengths, lengths, strict=True)):
        labels[row, start:end] = ids[row, start:end]
    return labels


def batched(ids: Tensor, prompt_lengths: Tensor, lengths: Tensor) -> Tensor:
    t, start, end = torch.arange(ids.size(1)), prompt_lengths[:, None], lengths[:, None]
    kept = (t >= start) & (t < end)
    return ids.masked_fill(~kept, IGNORED)


def shifted_labels(ids: Tensor, prompt_lengths: Tensor, lengths: Tensor) -> Tensor:
    return torch.nn.functional.pad(batched(ids, prompt_lengths, lengths), (-1, 1), value=IGNORED)


completion_labels = Exercise(
    "completion_labels",
    case=joined_rows,
    extra_cases=(edge_rows,),
    extremes=True,
    axes={"ids": "B T", "prompt_lengths": "B", "lengths": "B", "result": "B T"},
    no_loop=True,
    reference=label_one_by_one,
    mistakes=(
        Mistake(
            "prompt-labelled",
            "the prompt keeps its labels.",
            "That suits pretraining, where every token is scored. Here the prompt is given, and "
            "only what follows it is to be learnt.",
            altered(batched, "(t >= start) &", ""),
        ),
        Mistake(
            "completion-starts-late",
            "the first token of each completion has no label.",
            "The model would never learn how to begin. A prompt of length 3 takes positions 0, 1 "
            "and 2. Whose is position 3?",
            altered(batched, ">=", ">"),
        ),
        Mistake(
            "completion-starts-early",
            "the last token of each prompt has a label.",
            "Its output does predict the first token of the completion, but that shift is left to "
            "the loss. A label stands in its own token's column.",
            altered(batched, ">= start", ">= start - 1"),
        ),
        Mistake(
            "labels-shifted-early",
            "your labels are shifted by one column.",
            "The loss shifts them too, so the model would learn the token after next. A label "
            "stands in its own token's column.",
            (
                shifted_labels,
                lambda *inputs: batched(*inputs)[:, 1:],
                lambda *inputs: batched(*inputs).roll(-1, 1),
                altered(batched, "ids.masked_fill", "ids.roll(-1, 1).masked_fill"),
            ),
        ),
        Mistake(
            "length-taken-for-completion",
            "you count each length from the end of the prompt.",
            "`lengths` measures the whole row, prompt and completion together.",
            altered(batched, "< end", "< start + end"),
        ),
        Mistake(
            "ignored-label-wrong",
            "the slots to ignore do not hold -100.",
            "0 is a class like any other, and `cross_entropy` refuses any other negative label "
            "unless it is told of it.",
            tuple(altered(batched, "IGNORED", filler) for filler in ("0", "-1", "100")),
        ),
        Mistake(
            "nothing-ignored",
            "your labels are the ids, with nothing left out.",
            "This happens when the result of `masked_fill` is dropped, or when a slot has to be "
            "in the prompt and in the padding at once. Is one of those enough to leave it out?",
            altered(batched, "~kept", "kept & ~kept"),
        ),
        Mistake(
            "one-prompt-length-for-all",
            "you used one prompt length for every row.",
            "A slice has a single start, but each row has its own. How did you make a mask from "
            "the lengths in lesson 02?",
            tuple(
                altered(batched, "prompt_lengths[:, None]", f"prompt_lengths{one}")
                for one in (".max()", ".min()", "[0]")
            ),
        ),
        Mistake(
            "mask-for-labels",
            "you returned the mask of the completions.",
            "It is the right one. Now use it to choose between each id and -100.",
            altered(batched, "ids.masked_fill(~kept, IGNORED)", "kept"),
        ),
        TENSOR_USED_AS_NUMBER.by(
            error=TENSOR_USED_AS_NUMBER.error,
            ask="A chain such as `a <= t < b` hides an `and`. Join two comparisons with `&` or "
            "`|`, each in its own brackets.",
        ),
        catalogue.PADDING_COUNTED_IN_LOSS.by(
            altered(batched, "& (t < end)", ""), ask="Which labels tell it to?"
        ),
        catalogue.PAD_SHARES_REAL_ID.by(
            *(altered(batched, "(t < end)", f"(ids != {pad_id})") for pad_id in (0, 2)),
            *(altered(batched, "< end)", f"< end) & (ids != {pad_id})") for pad_id in (0, 2)),
            altered(batched, "ids.masked_fill(~kept", "ids.masked_fill(ids * kept == 0"),
            ask="Only the lengths say for certain where a row ends.",
        ),
        catalogue.LENGTH_MASK_OFF_BY_ONE.by(altered(batched, "< end", "<= end")),
        catalogue.LAST_REAL_STEP_MASKED.by(
            altered(batched, "< end", "< end - 1"), ask="The last is EOS, which must be learnt."
        ),
        catalogue.MASK_INVERTED.by(altered(batched, "~kept", "kept")),
        catalogue.WIDTH_IGNORED.by(altered(batched, "ids.size(1)", "lengths.max()")),
    ),
    hints=(
        "A slot keeps its id if two things are true of its position. What are they?",
        "Compare a row of positions with a column of prompt lengths, and with a column of lengths. "
        "`&` and `|` combine two masks; put each comparison in brackets.",
        "`masked_fill` and `torch.where` both make a new tensor, so `ids` stays as it was.",
    ),
)
