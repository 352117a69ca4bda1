"""`scaled_dot_product_attention`, where True allows."""

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from grader.checking.exercise import Exercise, Inputs, Layout, Mistake, altered
from grader.exercises import catalogue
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
    scale = queries.size(2) ** 0.5
    return torch.stack([(q @ k[:n].T / scale).softmax(1) @ v[:n] for q, k, v, n in rows])


def batched(queries: Tensor, keys: Tensor, values: Tensor, lengths: Tensor) -> Tensor:
    real = (torch.arange(keys.size(1)) < lengths[:, None])[:, None]
    return scaled_dot_product_attention(queries, keys, values, real)


MISSHAPEN = ("real[:, 0]", "~real[:, 0]", "real.mT", "real[:, None]")

attend_with_sdpa = Exercise(
    "attend_with_sdpa",
    case=queries_keys_and_values,
    extra_cases=(low_and_zero_scores,),
    extremes=True,
    axes={"queries": "B Q E", "keys": "B K E", "values": "B K E", "result": "B Q E"},
    no_loop=True,
    reference=attend_one_by_one,
    mistakes=(
        Mistake(
            "sdpa-mask-inverted",
            "your mask is True on the padding.",
            "That suits `nn.Transformer`. This function attends where the mask is True, so you "
            "read the padding alone, and a row with none gets zeros. What does True mean here?",
            altered(batched, "<", ">="),
        ),
        catalogue.ATTENTION_IGNORES_PADDING.by(
            altered(batched, ", real)", ")"),
            altered(batched, ", values, real", " * real.mT, values"),
            altered(batched, ", values, real", " * real.mT, values * real.mT"),
            ask="A key of zeros still takes weight. Which argument takes keys out of the softmax?",
        ),
        catalogue.FLOAT_ZERO_ONE_MASK.by(
            altered(batched, "real)", "real.float())"),
            altered(batched, "real)", "(~real).float())"),
            error=common.INTEGER_MASK_ERROR,
        ),
        catalogue.FILLER_TOO_HIGH.by(altered(batched, "real)", "~real * -100.0)")),
        catalogue.PADDING_MASK_WRONG_SHAPE.by(
            *(altered(batched, "real)", f"{mask})") for mask in MISSHAPEN),
            ask="The scores are `(B, Q, K)`. Where does your mask need an axis of size 1?",
        ),
        catalogue.LENGTH_MASK_OFF_BY_ONE.by(altered(batched, "<", "<=")),
        catalogue.WIDTH_IGNORED.by(altered(batched, "keys.size(1)", "lengths.max()")),
        Mistake(
            "causal-for-padding",
            "you hid the later keys, not the padded ones.",
            "This happens with `is_causal`, which treats every row alike and knows nothing of the "
            "lengths. Here each query may see all of its row's real keys.",
            altered(batched, "real)", "is_causal=True)"),
        ),
    ),
    hints=(
        "Make a mask over the keys from the lengths. For this function, what does True mean?",
        "The scores are `(B, Q, K)` and the mask is `(B, K)`. Every query of a row shares that "
        "row's mask, so give it an axis of size 1 where Q goes.",
    ),
)
