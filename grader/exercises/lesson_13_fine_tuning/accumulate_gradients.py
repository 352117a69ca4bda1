"""One step's gradient, gathered from several micro-batches."""

from dataclasses import replace
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from grader.checking.exercise import Answer, Exercise, Inputs, Layout, Mistake, Unusable, altered
from grader.checking.layouts import LAYOUTS
from grader.exercises import catalogue
from grader.exercises.lesson_13_fine_tuning import common

MicroBatches = list[tuple[Tensor, Tensor]]
HELD = "The model read a micro-batch while an earlier one was still waiting for backward()."


def model_and_micro_batches(layout: Layout) -> Inputs:
    """Of one row and of two in turn, each as wide as its own longest row."""
    micro_batches: MicroBatches = []
    lengths = list(layout.lengths)
    while lengths:
        rows = tuple(lengths[: 1 + len(micro_batches) % 2])
        del lengths[: len(rows)]
        labels = common.labels_for(replace(layout, lengths=rows, width=max(rows)))
        ids = labels.where(labels != common.IGNORED, torch.randint_like(labels, layout.classes))
        micro_batches.append((ids, labels))
    return {"model": nn.Embedding(layout.classes, layout.classes), "micro_batches": micro_batches}


def one_with_nothing_scored() -> Inputs:
    inputs = model_and_micro_batches(LAYOUTS[3])
    inputs["micro_batches"][1][1].fill_(common.IGNORED)
    return inputs


def step(answer: Answer, model: nn.Embedding, micro_batches: MicroBatches) -> Any:
    """The loss that it returns, and the gradient that it leaves."""
    # A micro-batch with nothing to score may be read, and then passed over.
    idle = [len(ids) for ids, labels in micro_batches if (labels[:, 1:] == common.IGNORED).all()]
    most_rows = max(len(ids) for ids, _ in micro_batches) + sum(idle)
    waiting: dict[object, int] = {}
    peak = 0

    def watched(ids: Tensor) -> Tensor:
        nonlocal peak
        logits = nn.Embedding.forward(model, ids)
        if logits.requires_grad:
            waiting[call := object()] = len(logits) if logits.ndim == 3 else 1
            peak = max(peak, sum(waiting.values()))
            logits.register_hook(lambda _: waiting.update({call: 0}))
        return logits

    vars(model)["forward"] = watched  # a hook would miss a call of `model.forward`
    loss = answer(model, micro_batches)
    if model.weight.grad is None:
        raise Unusable("The model's weights have no gradient after your function has run.")
    if peak > most_rows:
        raise Unusable(HELD)
    if loss is None:
        return None
    return {
        "loss": loss.item() if isinstance(loss, Tensor) and loss.ndim == 0 else loss,
        "gradient": model.weight.grad,
    }


def one_row_at_a_time(model: nn.Module, micro_batches: MicroBatches) -> float:
    rows = [row for ids, labels in micro_batches for row in zip(ids, labels, strict=True)]
    count, loss = sum((labels[1:] != common.IGNORED).sum() for _, labels in rows), 0.0
    for ids, labels in rows:
        share = -common.scored_one_by_one(model(ids[None])[0], labels).sum() / count
        share.backward()
        loss += share.item()
    return loss


def batched(model: nn.Module, micro_batches: MicroBatches) -> float:
    counts = [(labels[:, 1:] != -100).sum() for _, labels in micro_batches]
    reported = 0.0
    for (ids, labels), own in zip(micro_batches, counts, strict=True):  # noqa: B007 - alterations
        total = F.cross_entropy(model(ids)[:, :-1].mT, labels[:, 1:], reduction="sum")
        loss = total / sum(counts)
        loss.backward()
        reported += loss.item()
    return reported


DIVISOR = "/ sum(counts)"
# A micro-batch's own mean, which is NaN or 0 where it has nothing to score.
MEANS = ("/ own", "/ own.clamp(min=1)")
WHOLE_LABELS = ("labels[:, 1:] !=", "labels !=")
AS_MEAN = ('"sum"', '"mean"')


def with_means(rest: str, *more: str) -> list[Any]:
    return [
        altered(batched, *AS_MEAN, DIVISOR, rest, *more),
        *(altered(batched, DIVISOR, f"{mean} {rest}", *more) for mean in MEANS),
    ]


accumulate_gradients = Exercise(
    "accumulate_gradients",
    case=model_and_micro_batches,
    extra_cases=(one_with_nothing_scored,),
    probe=step,
    gradients=False,
    reference=one_row_at_a_time,
    mistakes=(
        catalogue.MEAN_OF_BATCH_MEANS.by(
            *with_means("/ len(counts)"),
            *with_means("* len(ids) / sum(len(ids) for ids, _ in micro_batches)"),
        ),
        Mistake(
            "micro-batch-means-added",
            "your gradient is the sum of each micro-batch's own mean.",
            "So it grows with the number of micro-batches, and a token among few counts for more. "
            "What does the big batch divide by?",
            (*with_means(""), *with_means("", "return reported", "return reported / len(counts)")),
        ),
        Mistake(
            "empty-micro-batch-nan",
            "a micro-batch with nothing to score gives NaN.",
            "Its mean is 0 / 0, and multiplying that by a count of 0 does not mend it. Which "
            "`reduction` divides by nothing?",
            (
                altered(batched, *AS_MEAN, DIVISOR, f"* own {DIVISOR}"),
                altered(batched, DIVISOR, f"/ own * own {DIVISOR}"),
                altered(batched, *AS_MEAN, DIVISOR, f"* own {DIVISOR}", *WHOLE_LABELS),
            ),
        ),
        Mistake(
            "gradient-not-divided",
            "your gradient is that of the total loss, not of the mean.",
            "Dividing a number after `backward()` does not reach the gradients. Can you know the "
            "divisor before the model has run?",
            (
                altered(batched, DIVISOR, ""),
                altered(batched, "loss.backward", "total.backward"),
            ),
        ),
        Mistake(
            "gradients-cleared-each-time",
            "only the last micro-batch's gradient is left.",
            "`backward()` adds to `.grad`, and that is how gradients accumulate. `zero_grad()` "
            "belongs between steps. Does every micro-batch reach `backward()`, and stay there?",
            altered(batched, "loss.backward()", "model.zero_grad(); loss.backward()"),
        ),
        Mistake(
            "only-first-micro-batch",
            "only the first micro-batch reaches your gradient.",
            "This happens when `return` is inside the loop. Check its indentation.",
            altered(batched, "reported += loss.item()", "return loss.item()"),
        ),
        Mistake(
            "count-so-far",
            "you divide each micro-batch by the tokens counted so far.",
            "The early ones then count for too much. The labels of all of them are there from the "
            "start, so when can you count?",
            altered(
                batched,
                *("reported = 0.0", "reported = seen = 0.0"),
                *(DIVISOR, "/ (seen := seen + own)"),
            ),
        ),
        Mistake(
            "step-loss-misreported",
            "your gradient is right, but the loss that you return is not the step's.",
            "Each micro-batch's share has been divided already. What do the shares add up to?",
            (
                altered(batched, "+=", "="),
                altered(batched, "+= loss", "+= total"),
                altered(batched, "return reported", "return reported / len(counts)"),
                altered(batched, "return reported", "return reported / sum(counts)"),
            ),
        ),
        Mistake(
            "micro-batches-held",
            "the model reads a micro-batch before an earlier one has had its `backward()`.",
            "What the model computes is kept until `backward()` has used it. One call at the end "
            "needs as much memory as the big batch. Where should that call go?",
            error="still waiting for backward",
        ),
        Mistake(
            "no-gradient-left",
            "you leave no gradient in the model.",
            "Working out a loss changes no `.grad`. Which call does? Does anything clear it again?",
            error="weights have no gradient",
        ),
        Mistake(
            "backward-through-running-total",
            "`backward()` goes through an earlier micro-batch a second time.",
            "This happens when it is called on a running total. Each micro-batch's share needs one "
            "call, and the total is only for the report.",
            altered(
                batched,
                "loss.backward()",
                "(reported + loss).backward(retain_graph=True)",
                "+= loss.item()",
                "= reported + loss",
            ),
            error="backward through the graph a second time",
        ),
        common.FIRST_COLUMN_COUNTED.by(
            altered(batched, *WHOLE_LABELS),
            altered(
                batched,
                *WHOLE_LABELS,
                DIVISOR,
                f"/ (labels[:, 1:] != -100).sum().clamp(min=1) * own {DIVISOR}",
            ),
        ),
        common.CLASS_ZERO_IGNORED.by(altered(batched, "!= -100", "> 0")),
        catalogue.LOSS_DIVIDED_TWICE.by(
            *with_means(DIVISOR), altered(batched, DIVISOR, f"{DIVISOR} / len(counts)")
        ),
        catalogue.LOSS_DIVIDED_BY_ALL_POSITIONS.by(
            *(
                altered(batched, "(labels[:, 1:] != -100).sum()", f"{slots}.numel()")
                for slots in ("labels", "labels[:, 1:]")
            )
        ),
        catalogue.TOTAL_DIVIDED_WRONGLY.by(
            altered(batched, DIVISOR, "/ len(counts)"),
            altered(batched, DIVISOR, "/ sum(len(ids) for ids, _ in micro_batches)"),
        ),
        catalogue.TARGETS_NOT_SHIFTED.by(
            altered(batched, "[:, :-1].mT, labels[:, 1:]", ".mT, labels"),
            altered(batched, "[:, :-1].mT, labels[:, 1:]", ".mT, labels", "[:, 1:]", ""),
        ),
        common.SIGN_FLIPPED.by(altered(batched, "= total", "= -total")),
        Mistake(
            "micro-batches-joined",
            "you join micro-batches whose widths differ.",
            "Padding them would mend the error, but the big batch is what does not fit in memory. "
            "Give them to the model one at a time.",
            error="Sizes of tensors must match except in dimension 0",
        ),
        common.OTHER_INDEX_IGNORED,
        common.SHAPES_DIFFER,
    ),
    hints=(
        "The big batch's loss is one total, divided by one count. Which of the two needs the "
        "model?",
        "Go through the labels once to count the tokens of the whole step, leaving out column 0. "
        "Then go through the micro-batches.",
        "For each, take the sum of its tokens' losses, divide by that one count, and call "
        "`backward()`. Add the same shares up for the result.",
    ),
)
