"""An encoder over a padded batch, and the mean of its real outputs."""

import torch
from torch import Tensor, nn

from grader.checking.exercise import Exercise, Inputs, Mistake, altered
from grader.checking.layouts import ONE_TOKEN, Layout
from grader.exercises import catalogue
from grader.exercises.lesson_11_transformer import common
from grader.exercises.shared.attention import HIGH_FILLERS, loud_key
from grader.exercises.shared.steps import real_steps


def encoder_and_batch(layout: Layout) -> Inputs:
    return {
        "encoder": common.TinyEncoder(),
        "vectors": common.small_vectors(layout.batch, layout.width, common.WIDTH),
        "lengths": layout.length_tensor(),
    }


def loud_padding() -> Inputs:
    inputs = encoder_and_batch(ONE_TOKEN)
    word = inputs["vectors"][0]
    word[1] = loud_key(inputs["encoder"].layers[0].self_attn, word[0])
    return inputs


def pool_one_by_one(encoder: nn.Module, vectors: Tensor, lengths: Tensor) -> Tensor:
    return torch.cat([encoder(row[None]).mean(1) for row in real_steps(vectors, lengths)])


def batched(encoder: nn.Module, vectors: Tensor, lengths: Tensor) -> Tensor:
    padding = torch.arange(vectors.size(1)) >= lengths[:, None]
    outputs = encoder(vectors, src_key_padding_mask=padding)
    total = (outputs * ~padding[..., None]).sum(1)
    return total / lengths[:, None]


PLAIN_MEAN = ("total / lengths[:, None]", "outputs.mean(1)")

encode_and_pool = Exercise(
    "encode_and_pool",
    case=encoder_and_batch,
    layouts=common.MODEL_LAYOUTS,
    extra_cases=(loud_padding,),
    extremes=True,
    axes={"vectors": "B S E", "result": "B E"},
    no_loop=True,
    reference=pool_one_by_one,
    mistakes=(
        catalogue.ATTENTION_IGNORES_PADDING.by(
            altered(batched, "=padding", "=None"),
            altered(batched, "=padding", "=None", *PLAIN_MEAN),
            altered(batched, ", src_key_padding_mask=padding", " * ~padding[..., None]"),
            ask="Zeroing is no cure, before the encoder or after it. Which argument hides a key?",
        ),
        catalogue.KEY_PADDING_MASK_INVERTED.by(
            altered(batched, "=padding", "=~padding"),
            altered(batched, ">=", "<", *PLAIN_MEAN),
            altered(batched, ">=", "<"),
        ),
        catalogue.FLOAT_ZERO_ONE_MASK.by(
            altered(batched, "=padding", "=padding.float()"),
            altered(batched, "=padding", "=(~padding).float()"),
            error=common.INTEGER_MASK_ERROR,
        ),
        catalogue.FILLER_TOO_HIGH.by(
            *(altered(batched, "=padding", f"=padding * {filler}") for filler in HIGH_FILLERS)
        ),
        catalogue.PADDING_MASK_WRONG_SHAPE.by(
            altered(batched, "=padding", "=padding.T"),
            altered(batched, "src_key_padding_mask=", ""),
            error=common.MASK_SHAPE_ERROR,
            ask="Did you pass it by name?",
        ),
        Mistake(
            "pad-outputs-trusted",
            "the encoder's outputs at the padded slots are in your mean.",
            "Your mask hides the padding as a key. It still asks as a query, and its output is "
            "zero only on the fast path. What else must the mask keep it out of?",
            (altered(batched, *PLAIN_MEAN), altered(batched, "* ~padding[..., None]", "")),
        ),
        catalogue.MASK_INVERTED.by(
            altered(batched, "~", ""),
            altered(batched, "~", "", "/ lengths[:, None]", "/ padding.sum(1)[:, None]"),
            ask="It is right for the encoder. Which mask does the sum need?",
        ),
        catalogue.DIVIDED_BY_WIDTH.by(altered(batched, "/ lengths[:, None]", "/ vectors.size(1)")),
        catalogue.LENGTH_MASK_OFF_BY_ONE.by(
            altered(batched, ">=", ">"),
            altered(batched, ">=", ">", "/ lengths[:, None]", "/ (~padding).sum(1)[:, None]"),
            altered(batched, "=padding", "=padding.cumsum(1) > 1"),
        ),
        catalogue.WIDTH_IGNORED.by(altered(batched, "vectors.size(1)", "lengths.max()")),
    ),
    hints=(
        "The padding can get in twice: inside the encoder, and in the mean afterwards.",
        "Compare positions with lengths, as in lesson 02, but make True mean padding. Give that "
        "mask to the encoder by name.",
        "Use the same mask to zero the padded outputs. Sum over time, and divide by the lengths.",
    ),
)
