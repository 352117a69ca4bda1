"""A worker's loss, weighted so that the mean of the workers' gradients is the big batch's."""

import torch
from torch import Tensor

from grader.checking.exercise import Exercise, Inputs, Layout, Mistake
from grader.exercises import catalogue


def one_worker(layout: Layout) -> Inputs:
    return {
        "mean_loss": torch.rand(()) * 3 + 1,
        "counts": layout.length_tensor(),
        "rank": min(layout.hidden - 1, layout.batch - 1),
    }


def token_by_token(mean_loss: Tensor, counts: Tensor, rank: int) -> Tensor:
    """Each token has its share of the big batch, once for every worker in the average."""
    share = mean_loss / counts.sum()
    return torch.stack([share for _ in range(counts[rank]) for _ in counts]).sum()


worker_loss = Exercise(
    "worker_loss",
    case=one_worker,
    axes={"counts": "W"},
    reference=token_by_token,
    mistakes=(
        catalogue.MEAN_OF_BATCH_MEANS.by(
            lambda loss, counts, rank: loss,
            lambda loss, counts, rank: loss / len(counts),
            lambda loss, counts, rank: loss * len(counts),
        ),
        Mistake(
            "averaging-not-undone",
            "the workers' results add up to the big batch's loss, but they will be averaged.",
            "That factor suits accumulation, where gradients are added. What does taking their "
            "mean do to the sum, and how can you make up for it?",
            lambda loss, counts, rank: loss * counts[rank] / counts.sum(),
        ),
        Mistake(
            "averaged-twice",
            "you divide by the number of workers.",
            "The averaging will do that for you, and it is what you have to make up for.",
            lambda loss, counts, rank: loss * counts[rank] / counts.sum() / len(counts),
        ),
        Mistake(
            "always-two-workers",
            "your result is right only for two workers.",
            "The example has two, but W can be any number. Which input tells you?",
            lambda loss, counts, rank: loss * counts[rank] / counts.sum() * 2,
        ),
        Mistake(
            "factor-without-loss",
            "you returned the right factor, without the loss.",
            "The worker calls `backward()` on your result. Which input carries the gradient?",
            lambda loss, counts, rank: counts[rank] / counts.sum() * len(counts),
        ),
        Mistake(
            "mean-of-integers",
            "you took the mean of an integer tensor.",
            "The mean count is a good divisor, but `mean` takes only floats. How can you convert "
            "the counts?",
            error=r"mean\(\): could not infer output dtype",
        ),
        Mistake(
            "weight-upside-down",
            "a worker with more tokens gets less say.",
            "Every token is to count the same. Should more of them make the factor larger, or "
            "smaller?",
            tuple(
                lambda loss, counts, rank, power=power: (
                    loss * counts.sum() / counts[rank] * len(counts) ** power
                )
                for power in (-1, 0, 1)
            ),
        ),
        Mistake(
            "weight-rounded-down",
            "your factor is rounded down to a whole number.",
            "`//` drops the fraction, and a worker's factor is seldom whole.",
            (
                lambda loss, counts, rank: loss * (counts[rank] * len(counts) // counts.sum()),
                lambda loss, counts, rank: loss * (counts[rank] // counts.sum()) * len(counts),
            ),
        ),
        catalogue.LOSS_DIVIDED_TWICE.by(
            lambda loss, counts, rank: loss * len(counts) / counts.sum(),
            lambda loss, counts, rank: loss / counts.sum(),
            ask="Here `mean_loss` is given. What turns it back into this worker's total?",
        ),
        catalogue.SUM_NOT_DIVIDED.by(
            lambda loss, counts, rank: loss * counts[rank],
            lambda loss, counts, rank: loss * counts[rank] * len(counts),
        ),
    ),
    hints=(
        "Turn the mean back into this worker's total. What share of the big batch's loss is that?",
        "Those shares add up to the right loss, but the workers' gradients are averaged: added, "
        "and divided by W. Make up for that division beforehand.",
    ),
)
