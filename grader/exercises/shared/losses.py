"""Ways to get a loss nearly right."""

from grader.checking.exercise import Answer

SHAPES_DO_NOT_FIT = r"Expected input batch_size|Expected target size"


def _log_after_adding(constant: float) -> Answer:
    return lambda x: (x.softmax(-1) + constant).log()


# Log-probabilities that are right for moderate logits only.
FRAGILE_LOGS: tuple[Answer, ...] = (
    lambda x: x.softmax(-1).log(),
    lambda x: (x.exp() / x.exp().sum(-1, keepdim=True)).log(),
    lambda x: x - x.exp().sum(-1, keepdim=True).log(),
    *(_log_after_adding(10.0**-power) for power in (6, 7, 8, 9, 10, 12, 15, 20, 30)),
)
