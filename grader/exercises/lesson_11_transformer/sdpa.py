"""`scaled_dot_product_attention`, where True allows."""

import math
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention as sdpa

from grader.checking.exercise import Answer, Exercise, Inputs, Mistake
from grader.checking.layouts import Layout
from grader.exercises.lesson_02_padding import MASK_OFF_BY_ONE, is_real
from grader.exercises.lesson_11_transformer import common


def queries_keys_and_values(layout: Layout) -> Inputs:
    """Q is K where B is K too, so that a misshapen mask broadcasts there. Elsewhere all differ."""
    count = layout.width if layout.batch == layout.width else max(layout.batch, layout.width) + 1
    count = min(count, 16)
    return {
        # Small scores, so that every key has a weight that can be missed.
        "queries": common.small_vectors(layout.batch, count, layout.hidden) / 4,
        "keys": common.small_vectors(layout.batch, layout.width, layout.hidden),
        "values": layout.steps(),
        "lengths": layout.length_tensor(),
    }


def low_and_zero_scores() -> Inputs:
    """Row 0's one real key scores about -300, and row 1's two score exactly 0."""
    keys = torch.zeros(2, 2, 2)
    keys[0, 0] = -15.0
    return {
        "queries": torch.stack([torch.full((3, 2), 15.0), common.small_vectors(3, 2)]),
        "keys": keys,
        "values": common.small_vectors(2, 2, 2),
        "lengths": torch.tensor([1, 2]),
    }


def attend_one_by_one(queries: Tensor, keys: Tensor, values: Tensor, lengths: Tensor) -> Tensor:
    rows = zip(queries, keys, values, lengths, strict=True)
    scale = math.sqrt(queries.size(2))
    return torch.stack([(q @ k[:n].T / scale).softmax(1) @ v[:n] for q, k, v, n in rows])


def with_mask(make: Callable[[Tensor], Tensor | None]) -> Answer:
    """`make` turns a True-for-real mask `(B, K)` into the one that is passed."""
    return lambda q, k, v, lengths: sdpa(q, k, v, make(~common.padding_of(k, lengths)))


attend_with_sdpa = Exercise(
    "attend_with_sdpa",
    case=queries_keys_and_values,
    extra_cases=(low_and_zero_scores,),
    reference=attend_one_by_one,
    axes={"queries": "B Q E", "keys": "B K E", "values": "B K E", "result": "B Q E"},
    no_loop=True,
    extremes=True,
    mistakes=(
        Mistake(
            "sdpa-mask-inverted",
            "your mask is True on the padding.",
            "That suits `nn.Transformer`. This function attends where the mask is True, so you "
            "read the padding alone, and a row with none gets zeros. What does True mean here?",
            with_mask(lambda real: ~real[:, None]),
        ),
        Mistake(
            "attention-ignores-padding",
            "the padded keys still take a share of the weight.",
            "Zeroing keys or values does not stop that. Which argument takes keys out of the "
            "softmax?",
            (
                with_mask(lambda real: None),
                lambda q, k, v, n: sdpa(q, k * is_real(k, n), v * is_real(v, n)),
                lambda q, k, v, n: sdpa(q, k * is_real(k, n), v),
                lambda q, k, v, n: sdpa(q, k, v * is_real(v, n)),
            ),
        ),
        Mistake(
            *common.MASK_OF_ZEROS_AND_ONES,
            (
                with_mask(lambda real: real[:, None].float()),
                with_mask(lambda real: (~real)[:, None].float()),
            ),
            error=common.INTEGER_MASK_ERROR,
        ),
        Mistake(*common.FILLER_TOO_HIGH, with_mask(lambda real: ~real[:, None] * -100.0)),
        Mistake(
            "padding-mask-wrong-shape",
            "your mask does not line up with the scores, which are `(B, Q, K)`.",
            "It is broadcast from the right, so `(B, K)` puts the rows where the queries are. "
            "Where does it need an axis of size 1?",
            (
                with_mask(lambda real: real),
                with_mask(lambda real: ~real),
                with_mask(lambda real: real[:, :, None]),
                with_mask(lambda real: real[:, None, None]),
            ),
        ),
        Mistake(*MASK_OFF_BY_ONE, lambda q, k, v, n: attend_one_by_one(q, k, v, n + 1)),
        Mistake(*common.WIDTH_IGNORED, with_mask(lambda real: real[:, None, real.any(0)])),
        Mistake(
            "mask-over-queries",
            "your mask has a column for each query.",
            "The lengths count keys, and there need not be as many queries as keys. "
            "Which tensor knows K?",
            lambda q, k, v, n: sdpa(q, k, v, ~common.padding_of(q, n)[:, None]),
        ),
        Mistake(
            "keys-and-values-mixed-up",
            "the keys and the values are not each in their own place.",
            "Your mask is right. The keys are scored and the values are mixed, and here they are "
            "different tensors. In which order does the function take them?",
            (
                lambda q, k, v, n: attend_one_by_one(q, v, k, n),
                lambda q, k, v, n: attend_one_by_one(q, k, k, n),
                lambda q, k, v, n: attend_one_by_one(q, v, v, n),
            ),
        ),
        Mistake(
            "argument-misnamed",
            "this function has no argument of that name.",
            "It takes one mask for every purpose, as in the worked example above.",
            error=common.UNKNOWN_KEYWORD_ERROR,
        ),
        Mistake(
            "causal-for-padding",
            "you hid the later keys, not the padded ones.",
            "This happens with `is_causal`, which treats every row alike and knows nothing of the "
            "lengths. Here each query may see all of its row's real keys.",
            lambda q, k, v, n: sdpa(q, k, v, is_causal=True),
        ),
        Mistake(
            "scores-not-scaled",
            "your scores are not divided by the square root of E.",
            "`scaled_dot_product_attention` does that for you, unless you give it another `scale`.",
            lambda q, k, v, n: attend_one_by_one(q * math.sqrt(q.size(2)), k, v, n),
        ),
    ),
    hints=(
        "Make a mask over the keys from the lengths. For this function, what does True mean?",
        "The scores are `(B, Q, K)` and the mask is `(B, K)`. Every query of a row shares that "
        "row's mask, so give it an axis of size 1 where Q goes.",
    ),
)
