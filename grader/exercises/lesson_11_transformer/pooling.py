"""An encoder over a padded batch, and the mean of its real outputs."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from grader.checking.exercise import Answer, Exercise, Inputs, Mistake
from grader.checking.layouts import ONE_TOKEN, Layout
from grader.exercises.lesson_02_padding import (
    MASK_OFF_BY_ONE,
    mean_one_by_one,
    real_steps,
    real_sum,
)
from grader.exercises.lesson_11_transformer import common
from grader.exercises.lesson_11_transformer.common import padding_of

Encode = Callable[[nn.Module, Tensor, Tensor], Tensor]  # encoder, vectors, True-for-padding mask
Pool = Callable[[Tensor, Tensor], Tensor]  # outputs, lengths


def encoder_and_batch(layout: Layout) -> Inputs:
    return {
        "encoder": common.TinyEncoder(),
        "vectors": common.small_vectors(layout.batch, layout.width, common.WIDTH),
        "lengths": layout.length_tensor(),
    }


def loud_padding() -> Inputs:
    inputs = encoder_and_batch(ONE_TOKEN)
    word = inputs["vectors"][0]
    word[1] = common.loud_key(inputs["encoder"].layers[0].self_attn, word[0])
    return inputs


def pool_one_by_one(encoder: nn.Module, vectors: Tensor, lengths: Tensor) -> Tensor:
    return torch.cat([encoder(row[None]).mean(1) for row in real_steps(vectors, lengths)])


def masked(encoder: nn.Module, vectors: Tensor, padding: Tensor) -> Tensor:
    return encoder(vectors, src_key_padding_mask=padding)


def pooled(encode: Encode = masked, pool: Pool = mean_one_by_one) -> Answer:
    """An answer made of its two halves, either of which may be wrong."""

    def answer(encoder: nn.Module, vectors: Tensor, lengths: Tensor) -> Tensor:
        return pool(encode(encoder, vectors, padding_of(vectors, lengths)), lengths)

    return answer


def mean_of_all(outputs: Tensor, lengths: Tensor) -> Tensor:
    return outputs.mean(1)


def sum_of_padding(outputs: Tensor, lengths: Tensor) -> Tensor:
    return (outputs.sum(1) - real_sum(outputs, lengths)) / lengths[:, None]


def unmasked(encoder: nn.Module, vectors: Tensor, padding: Tensor) -> Tensor:
    return encoder(vectors)


def inverted(encoder: nn.Module, vectors: Tensor, padding: Tensor) -> Tensor:
    return masked(encoder, vectors, ~padding)


def adding(filler: float) -> Answer:
    return pooled(lambda encoder, vectors, padding: masked(encoder, vectors, padding * filler))


def one_too_many(encoder: nn.Module, vectors: Tensor, lengths: Tensor) -> Tensor:
    return masked(encoder, vectors, padding_of(vectors, lengths + 1))


encode_and_pool = Exercise(
    "encode_and_pool",
    case=encoder_and_batch,
    layouts=common.MODEL_LAYOUTS,
    extra_cases=(loud_padding,),
    reference=pool_one_by_one,
    axes={"vectors": "B S E", "result": "B E"},
    no_loop=True,
    extremes=True,
    mistakes=(
        Mistake(
            "attention-ignores-padding",
            "the encoder's attention reads the padding.",
            "Every real letter has attended to it, and nothing done afterwards can undo that. "
            "Zeroing it is no cure, since a key of zeros still takes weight. Which argument "
            "hides a key?",
            (
                pooled(unmasked),
                pooled(unmasked, mean_of_all),
                pooled(lambda encoder, x, padding: encoder(x * ~padding[..., None])),
            ),
        ),
        Mistake(
            *common.PADDING_MASK_INVERTED,
            (pooled(inverted), pooled(inverted, mean_of_all), pooled(inverted, sum_of_padding)),
        ),
        Mistake(
            *common.MASK_OF_ZEROS_AND_ONES,
            (
                pooled(lambda encoder, x, padding: masked(encoder, x, padding.float())),
                pooled(lambda encoder, x, padding: masked(encoder, x, (~padding).float())),
            ),
            error=common.INTEGER_MASK_ERROR,
        ),
        Mistake(*common.FILLER_TOO_HIGH, tuple(map(adding, common.HIGH_FILLERS))),
        Mistake(
            *common.PADDING_MASK_MISSHAPEN,
            (
                pooled(lambda encoder, x, padding: masked(encoder, x, padding.T)),
                pooled(lambda encoder, x, padding: encoder(x, padding)),
            ),
            error=rf"{common.EXTRA_AXIS_ERROR}|The shape of the 2D attn_mask",
        ),
        Mistake(
            "pad-outputs-trusted",
            "the encoder's outputs at the padded slots are in your mean.",
            "Your mask hides the padding as a key. It still asks as a query, and its output is "
            "zero only on the fast path. What else must the mask keep it out of?",
            (
                pooled(pool=mean_of_all),
                pooled(pool=lambda outputs, lengths: outputs.sum(1) / lengths[:, None]),
            ),
        ),
        Mistake(
            "pooled-the-padding",
            "the encoder's mask is right, but you added up the padded outputs, not the real ones.",
            "The encoder's mask is True on the padding, so multiplying by it keeps the padding. "
            "Which mask does the sum need?",
            (
                pooled(pool=sum_of_padding),
                pooled(pool=lambda x, n: sum_of_padding(x, n) * (n / (x.size(1) - n))[:, None]),
            ),
        ),
        Mistake(
            "divided-by-width",
            "you left the padding out of the sum, but not out of the count.",
            "Short rows come out too small. How many outputs did each row really add up?",
            pooled(pool=lambda outputs, lengths: real_sum(outputs, lengths) / outputs.size(1)),
        ),
        Mistake(
            "sum-not-divided",
            "you returned the sum of the real outputs.",
            "The masking is right. One step is left to make it a mean.",
            pooled(pool=real_sum),
        ),
        Mistake(
            "outputs-not-pooled",
            "you returned the encoder's outputs, one for each slot.",
            "The encoder's mask is right. Which axis must go, to leave one vector for each word?",
            pooled(pool=lambda outputs, lengths: outputs),
        ),
        Mistake(
            "inputs-pooled",
            "you took the mean of the vectors that you were given.",
            "The encoder returns new vectors, and leaves its input as it was. Did you keep them?",
            lambda encoder, vectors, lengths: mean_one_by_one(vectors, lengths),
        ),
        Mistake(
            *MASK_OFF_BY_ONE,
            (
                lambda encoder, x, n: real_sum(one_too_many(encoder, x, n), n + 1) / n[:, None],
                lambda encoder, x, n: mean_one_by_one(one_too_many(encoder, x, n), n),
                lambda encoder, x, n: pool_one_by_one(encoder, x, n + 1),
            ),
        ),
        Mistake(
            *common.WIDTH_IGNORED,
            pooled(lambda encoder, x, padding: masked(encoder, x, padding[:, ~padding.all(0)])),
        ),
        Mistake(
            "transposed-for-batch-first-layer",
            "you made the vectors time-major.",
            "This encoder was built with `batch_first=True`, so it takes them as they are.",
            pooled(lambda encoder, x, pad: masked(encoder, x.transpose(0, 1), pad).transpose(0, 1)),
        ),
        Mistake(
            "argument-misnamed",
            "the encoder has no argument of that name.",
            "Look at the worked example above: its padding mask has the longest of the names.",
            error=common.UNKNOWN_KEYWORD_ERROR,
        ),
    ),
    hints=(
        "The padding can get in twice: inside the encoder, and in the mean afterwards.",
        "Compare positions with lengths, as in lesson 02, but make True mean padding. Give that "
        "mask to the encoder by name.",
        "Use the same mask to zero the padded outputs. Sum over time, and divide by the lengths.",
    ),
)
