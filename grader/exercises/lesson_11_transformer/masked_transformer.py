"""A whole `nn.Transformer` over padded sources and targets."""

from typing import Any

import torch
from torch import Tensor, nn

from grader.checking.exercise import Answer, Exercise, Inputs, Mistake, altered
from grader.checking.layouts import ONE_TOKEN, Layout
from grader.exercises import catalogue
from grader.exercises.lesson_11_transformer import common
from grader.exercises.lesson_11_transformer.common import later_keys, padding_of
from grader.exercises.shared.attention import HIGH_FILLERS, loud_key


def sources_and_targets(layout: Layout) -> Inputs:
    """T is S where B is S too, so that no misplaced mask raises there. Elsewhere T differs."""
    width = layout.width if layout.batch == layout.width else min(layout.width + 1, 16)
    target_lengths = (layout.length_tensor().roll(1) + 1).clamp(max=width)
    return {
        "transformer": common.TinyTransformer(),
        "source": common.small_vectors(layout.batch, layout.width, common.WIDTH),
        "source_lengths": layout.length_tensor(),
        "target": common.small_vectors(layout.batch, width, common.WIDTH),
        "target_lengths": target_lengths,
    }


def loud_padding() -> Inputs:
    inputs = {**sources_and_targets(ONE_TOKEN), "target_lengths": torch.tensor([1])}
    model = inputs["transformer"]
    for stack, row in ((model.encoder, inputs["source"][0]), (model.decoder, inputs["target"][0])):
        row[1] = loud_key(stack.layers[0].self_attn, row[0])
    return inputs


def at_real_targets(answer: Answer, **inputs: Any) -> Any:
    real = ~padding_of(inputs["target"], inputs["target_lengths"])
    return common.real_slots_only(answer(*inputs.values()), real)


def run_one_by_one(model: nn.Module, src: Tensor, s: Tensor, tgt: Tensor, t: Tensor) -> Tensor:
    result = torch.zeros_like(tgt)
    for row, (letters, phonemes) in enumerate(zip(s.tolist(), t.tolist(), strict=True)):
        pair = src[row, None, :letters], tgt[row, None, :phonemes]
        result[row, :phonemes] = model(*pair, tgt_mask=later_keys(phonemes))[0]
    return result


def batched(model: nn.Module, src: Tensor, s: Tensor, tgt: Tensor, t: Tensor) -> Tensor:
    pad, future = padding_of(src, s), later_keys(tgt.size(1))
    return model(src, tgt, tgt_mask=future, src_key_padding_mask=pad, memory_key_padding_mask=pad)


SOURCE_MASK = "padding_of(src, s)"
TARGET_MASKED = ("tgt_mask", "tgt_key_padding_mask=padding_of(tgt, t), tgt_mask")
TARGET_INVERTED = ("tgt_mask", "tgt_key_padding_mask=~padding_of(tgt, t), tgt_mask")
NO_MEMORY_MASK = ("=pad)", "=None)")


def either_way(*changes: str) -> tuple[Any, Any]:
    """Once the causal mask is wrong, the optional target padding mask changes the numbers."""
    return altered(batched, *changes), altered(batched, *changes, *TARGET_MASKED)


masked_transformer = Exercise(
    "masked_transformer",
    case=sources_and_targets,
    layouts=common.MODEL_LAYOUTS[:3],
    extra_cases=(loud_padding,),
    extremes=True,
    axes={"source": "B S E", "target": "B T E", "result": "B T E"},
    no_loop=True,
    probe=at_real_targets,
    reference=run_one_by_one,
    mistakes=(
        Mistake(
            "causal-mask-missing",
            "the decoder can read later target tokens.",
            "It would learn to copy the answer. A padding mask does not hide the future, and "
            "`tgt_is_causal` only describes a mask that you pass. Which argument takes `(T, T)`?",
            (*either_way("=future", "=None"), *either_way("=future", "=None", *NO_MEMORY_MASK)),
            error=r"Need attn_mask if specifying the is_causal hint",
            site=r"^(?!.*(src|memory)_is_causal).*tgt_is_causal",
        ),
        catalogue.ATTENTION_IGNORES_PADDING.by(
            altered(batched, *NO_MEMORY_MASK),
            altered(batched, "src_key_padding_mask=pad,", ""),
            altered(batched, SOURCE_MASK, "None"),
            altered(batched, SOURCE_MASK, "None", "=future", "=None"),
            ask="Two attentions have the source's slots as keys. Does each get a mask of its own?",
        ),
        catalogue.KEY_PADDING_MASK_INVERTED.by(
            altered(batched, "= padding_of", "= ~padding_of"),
            altered(batched, *TARGET_INVERTED),
            altered(batched, "= padding_of", "= ~padding_of", *TARGET_INVERTED),
        ),
        catalogue.FLOAT_ZERO_ONE_MASK.by(
            *either_way("=future", "=future.float()"),
            altered(batched, SOURCE_MASK, f"{SOURCE_MASK}.float()"),
            error=common.INTEGER_MASK_ERROR,
        ),
        catalogue.FILLER_TOO_HIGH.by(
            *(
                altered(batched, SOURCE_MASK, f"{SOURCE_MASK} * {filler}", "=future", future)
                for filler in HIGH_FILLERS
                for future in ("=future", f"=future * {filler}")
            )
        ),
        catalogue.PADDING_MASK_WRONG_SHAPE.by(
            altered(batched, SOURCE_MASK, f"{SOURCE_MASK}.T"),
            altered(batched, "memory_key_padding", "memory"),
            altered(batched, "src_key_padding", "src", "memory_key_padding", "memory"),
            error=common.MASK_SHAPE_ERROR,
            ask="The causal mask is `(T, T)`. Check each of your masks against the table.",
        ),
        Mistake(
            "memory-masked-by-target",
            "you masked the memory with the target's padding.",
            "The decoder reads the memory, but the encoder made it. Whose lengths does it have?",
            altered(batched, "=pad)", "=padding_of(tgt, t))"),
        ),
        common.CAUSAL_MASK_INVERTED.by(*either_way("=future", "=~future")),
        common.DIAGONAL_HIDDEN.by(*either_way("=future", "=~future.T")),
        Mistake(
            "source-masked-causally",
            "you hid the later letters of the source too.",
            "The whole spelling is known from the start, and a letter's sound often depends on "
            "what follows it. Only the target has a future.",
            altered(batched, "=future", "=future, src_mask=later_keys(src.size(1))"),
        ),
        catalogue.LENGTH_MASK_OFF_BY_ONE.by(altered(batched, "src, s)", "src, s + 1)")),
        catalogue.WIDTH_IGNORED.by(altered(batched, "src, s)", "src[:, : s.max()], s)")),
    ),
    hints=(
        "Take the three attentions in turn. Whose slots are its keys, and which must it not see?",
        "You need two masks: the source's padding, `(B, S)`, and the target's future, `(T, T)`. "
        "In both, True hides.",
        "One of them is passed twice, under two names, since the memory is as long as the source.",
    ),
)
