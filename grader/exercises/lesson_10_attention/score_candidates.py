"""The score of each hypothesis with each next token."""

from typing import Any

import torch
from torch import Tensor

from grader.checking.exercise import Answer, Exercise, Inputs, Layout, Mistake, altered
from grader.exercises import catalogue
from grader.exercises.lesson_10_attention.beams import EXTENDS_FINISHED, RAW_LOGITS, vocabulary_size


def candidates_case(layout: Layout) -> Inputs:
    shape = (layout.batch, layout.hidden)
    done = torch.rand(shape) < 0.4
    done[0, 0], done[-1, -1] = True, False
    scores = -torch.randint(1, 9, shape) - (0.0 if layout.readable else torch.rand(shape))
    # At least 1, so that no row of logits is its own log_softmax.
    logits = torch.randint(1, 5, (*shape, vocabulary_size(layout))).float()
    logits[..., 0] = logits[..., 1] + 1
    return {"scores": scores, "logits": logits, "done": done, "pad_id": layout.pad_id}


def first_step() -> Inputs:
    scores, done = torch.tensor([[0, -torch.inf]] * 3), torch.zeros(3, 2, dtype=torch.bool)
    return {"scores": scores, "logits": torch.randn(3, 2, 4), "done": done, "pad_id": 1}


def scores_far_apart() -> Inputs:
    """Finished and unfinished hypotheses that are certain, very unlikely and impossible."""
    scores = torch.tensor([[0, -300, -torch.inf]] * 2)
    done = torch.tensor([[True] * 3, [False] * 3])
    return {"scores": scores, "logits": torch.randn(2, 3, 4), "done": done, "pad_id": 2}


def very_low_is_impossible(answer: Answer, **inputs: Any) -> Any:
    totals = answer(*inputs.values())
    if isinstance(totals, Tensor) and totals.is_floating_point():
        return totals.masked_fill(totals < -500, -torch.inf)
    return totals


def score_one_by_one(scores: Tensor, logits: Tensor, done: Tensor, pad_id: int) -> Tensor:
    costs = logits.log_softmax(2).flatten(0, 1).tolist()
    totals = []
    for score, row, ended in zip(scores.flatten().tolist(), costs, done.flatten(), strict=True):
        if ended:
            row = [0.0 if token == pad_id else -torch.inf for token in range(len(row))]
        totals.append([score + cost for cost in row])
    return torch.tensor(totals).view(logits.shape)


def batched(scores: Tensor, logits: Tensor, done: Tensor, pad_id: int) -> Tensor:
    costs, ended = logits.log_softmax(2), done.unsqueeze(2)
    free = ended & (torch.arange(logits.size(2)) == pad_id)
    return scores.unsqueeze(2) + costs.masked_fill(ended, -torch.inf).masked_fill(free, 0)


score_candidates = Exercise(
    "score_candidates",
    case=candidates_case,
    extra_cases=(first_step, scores_far_apart),
    extremes=True,
    probe=very_low_is_impossible,
    axes={"scores": "B W", "logits": "B W V", "done": "B W", "result": "B W V"},
    no_loop=True,
    gradients=False,
    reference=score_one_by_one,
    mistakes=(
        EXTENDS_FINISHED.by(
            altered(batched, ".masked_fill(ended, -torch.inf).masked_fill(free, 0)", ""),
            altered(batched, ".masked_fill(ended, -torch.inf)", ""),
        ),
        Mistake(
            "finished-beam-dropped",
            "a hypothesis that has ended has no way on at all.",
            "It would fall out of the beam, though it may be the best. Which one token must stay "
            "open to it?",
            altered(batched, ".masked_fill(free, 0)", ""),
        ),
        Mistake(
            "finished-beam-copied",
            "a hypothesis that has ended goes on with every token at no cost.",
            "Those V copies would push the other hypotheses out of the beam. How many ways on "
            "should it have?",
            altered(batched, "-torch.inf", "0"),
        ),
        Mistake(
            "finished-score-changes",
            "a hypothesis that has ended does not keep its score.",
            "Its PAD adds exactly 0 to the score that it had. Do you still add the model's "
            "log-probability for PAD, write the 0 over the total, or add the score twice?",
            (
                altered(batched, "masked_fill(free, 0)", "where(~free, costs)"),
                altered(batched, "scores.unsqueeze(2)", "scores.unsqueeze(2).where(~free, 0)"),
                altered(batched, "masked_fill(free, 0)", "where(~free, scores.unsqueeze(2))"),
            ),
        ),
        Mistake(
            "pad-free-for-all",
            "PAD costs nothing for the unfinished hypotheses too.",
            "Then it beats every real token, and nothing grows. Which hypotheses get the free PAD?",
            altered(batched, "ended &", ""),
        ),
        RAW_LOGITS.by(altered(batched, ".log_softmax(2)", "")),
        Mistake(
            "probabilities-added",
            "you added probabilities to the scores, not their logs.",
            "Probabilities multiply along a hypothesis. It is their logs that add.",
            altered(batched, "log_softmax", "softmax"),
        ),
        catalogue.SOFTMAX_WRONG_AXIS.by(
            altered(batched, "softmax(2)", "softmax(1)"),
            altered(batched, "softmax(2)", "softmax(0)"),
        ),
        catalogue.PAD_ID_ASSUMED_ZERO.by(altered(batched, "== pad_id", "== 0")),
    ),
    hints=(
        "First find what each token adds, `(B, W, V)`. Add the scores last.",
        "What a finished hypothesis adds is always the same row of V numbers: minus infinity, "
        "with a 0 at `pad_id`. Make that row once.",
        "`torch.where` can choose between that row and the log-probabilities. `done` and `scores` "
        "each need a third axis of size 1.",
    ),
)
