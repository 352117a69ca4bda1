"""A whole `nn.Transformer` over padded sources and targets."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from grader.checking.exercise import Answer, Exercise, Inputs, Mistake
from grader.checking.layouts import ONE_TOKEN, Layout
from grader.exercises.lesson_02_padding import MASK_OFF_BY_ONE
from grader.exercises.lesson_11_transformer import causal, common
from grader.exercises.lesson_11_transformer.causal import later_keys
from grader.exercises.lesson_11_transformer.common import padding_of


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
        row[1] = common.loud_key(stack.layers[0].self_attn, row[0])
    return inputs


def run_one_by_one(
    transformer: nn.Module,
    source: Tensor,
    source_lengths: Tensor,
    target: Tensor,
    target_lengths: Tensor,
) -> Tensor:
    result = torch.zeros_like(target)
    for row, (s, t) in enumerate(zip(source_lengths, target_lengths.tolist(), strict=True)):
        pair = source[row, None, :s], target[row, None, :t]
        result[row, :t] = transformer(*pair, tgt_mask=later_keys(t))[0]
    return result


def at_real_targets(answer: Answer, **inputs: Any) -> Any:
    real = ~padding_of(inputs["target"], inputs["target_lengths"])
    return common.real_slots_only(answer(*inputs.values()), real)


class Masks(NamedTuple):
    """What a mistake has to work with. True hides."""

    source: Tensor  # (B, S)
    target: Tensor  # (B, T)
    future: Tensor  # (T, T)


Arguments = dict[str, Tensor | None]
NO_FUTURE_OR_MEMORY: Arguments = {"tgt_mask": None, "memory_key_padding_mask": None}


def changing(changes: Callable[[Masks], Arguments]) -> Answer:
    """The answer with the three masks that are needed, and these arguments changed."""

    def answer(
        transformer: nn.Module,
        source: Tensor,
        source_lengths: Tensor,
        target: Tensor,
        target_lengths: Tensor,
    ) -> Tensor:
        masks = Masks(
            padding_of(source, source_lengths),
            padding_of(target, target_lengths),
            later_keys(target.size(1)),
        )
        needed = {**source_padding(masks.source), "tgt_mask": masks.future}
        return transformer(source, target, **{**needed, **changes(masks)})

    return answer


def source_padding(mask: Tensor | None) -> Arguments:
    return {"src_key_padding_mask": mask, "memory_key_padding_mask": mask}


def with_future(spoil: Callable[[Tensor], Tensor | None]) -> tuple[Answer, Answer]:
    """Once the causal mask is wrong, the optional target padding mask changes the numbers."""
    return (
        changing(lambda m: {"tgt_mask": spoil(m.future)}),
        changing(lambda m: {"tgt_mask": spoil(m.future), "tgt_key_padding_mask": m.target}),
    )


def adding(filler: float) -> tuple[Answer, ...]:
    return (
        changing(lambda m: source_padding(m.source * filler)),
        changing(lambda m: {**source_padding(m.source * filler), "tgt_mask": m.future * filler}),
    )


def target_first(answer: Answer) -> Answer:
    def wrong(transformer: nn.Module, *batch: Tensor) -> Tensor:
        return answer(lambda source, target, **masks: transformer(target, source, **masks), *batch)

    return wrong


masked_transformer = Exercise(
    "masked_transformer",
    case=sources_and_targets,
    layouts=common.MODEL_LAYOUTS[:3],
    extra_cases=(loud_padding,),
    reference=run_one_by_one,
    probe=at_real_targets,
    axes={"source": "B S E", "target": "B T E", "result": "B T E"},
    no_loop=True,
    extremes=True,
    mistakes=(
        Mistake(
            "causal-mask-missing",
            "the decoder can read later target tokens.",
            "It would learn to copy the answer. A padding mask does not hide the future, and "
            "`tgt_is_causal` only describes a mask that you pass. Which argument takes `(T, T)`?",
            (
                *with_future(lambda future: None),
                changing(lambda m: {**NO_FUTURE_OR_MEMORY, "tgt_key_padding_mask": m.target}),
                changing(lambda m: NO_FUTURE_OR_MEMORY),
            ),
            error=r"Need attn_mask if specifying the is_causal hint",
            site=r"^(?!.*(src|memory)_is_causal).*tgt_is_causal",
        ),
        Mistake(
            "attention-ignores-padding",
            "the decoder's cross-attention reads the source's padding.",
            "The memory has a vector for every source slot, padded or not, and the encoder's mask "
            "does not travel with it. In how many attentions are the source's slots the keys?",
            (
                changing(lambda m: {"memory_key_padding_mask": None}),
                changing(lambda m: source_padding(None)),
                changing(lambda m: {**source_padding(None), "tgt_mask": None}),
            ),
        ),
        Mistake(
            "encoder-ignores-padding",
            "the encoder's self-attention reads the source's padding.",
            "You hide it from the decoder, but by then it is mixed into the real letters' memory. "
            "Which argument hides it earlier?",
            changing(lambda m: {"src_key_padding_mask": None}),
        ),
        Mistake(
            *common.PADDING_MASK_INVERTED,
            (
                changing(lambda m: source_padding(~m.source)),
                changing(lambda m: {"tgt_key_padding_mask": ~m.target}),
                changing(
                    lambda m: {**source_padding(~m.source), "tgt_key_padding_mask": ~m.target}
                ),
            ),
        ),
        Mistake(
            *common.MASK_OF_ZEROS_AND_ONES,
            (*with_future(Tensor.float), changing(lambda m: source_padding(m.source.float()))),
            error=common.INTEGER_MASK_ERROR,
        ),
        Mistake(
            *common.FILLER_TOO_HIGH,
            tuple(wrong for x in common.HIGH_FILLERS for wrong in adding(x)),
        ),
        Mistake(
            *common.PADDING_MASK_MISSHAPEN,
            (
                changing(lambda m: source_padding(m.source.T)),
                changing(lambda m: {"memory_key_padding_mask": None, "memory_mask": m.source}),
                changing(lambda m: {"src_key_padding_mask": None, "src_mask": m.source}),
                changing(
                    lambda m: {
                        **source_padding(None),
                        "src_mask": m.source,
                        "memory_mask": m.source,
                    }
                ),
            ),
            error=common.EXTRA_AXIS_ERROR,
        ),
        Mistake(
            "memory-masked-by-target",
            "you masked the memory with the target's padding.",
            "The memory is read by the decoder, but it is made by the encoder. "
            "Whose lengths does it have?",
            changing(lambda m: {"memory_key_padding_mask": m.target}),
        ),
        Mistake(*causal.CAUSAL_MASK_INVERTED, with_future(torch.logical_not)),
        Mistake(*causal.DIAGONAL_HIDDEN, with_future(lambda future: ~future.T)),
        Mistake(*causal.CAUSAL_MASK_TRANSPOSED, with_future(torch.t)),
        Mistake(
            "attention-mask-wrong-shape",
            "an attention mask is not queries by keys.",
            "`src_mask`, `tgt_mask` and `memory_mask` have no batch axis, so a padding mask does "
            "not belong in them. Check each mask that you pass against the table.",
            error=r"The shape of the 2D attn_mask",
        ),
        Mistake(
            "causal-mask-wrong-size",
            "your causal mask is not T by T.",
            "Its queries and its keys are both the target's slots. Which axis of which tensor "
            "counts those?",
            (
                changing(lambda m: {"tgt_mask": later_keys(m.source.size(1))}),
                changing(lambda m: {"tgt_mask": later_keys(len(m.target))}),
            ),
        ),
        Mistake(
            "source-and-target-swapped",
            "you passed the target where the source goes.",
            "A decoder by itself takes the target first, but `nn.Transformer` takes the source.",
            tuple(map(target_first, with_future(lambda future: future))),
        ),
        Mistake(
            "source-masked-causally",
            "you hid the later letters of the source too.",
            "The whole spelling is known from the start, and a letter's sound often depends on "
            "what follows it. Only the target has a future.",
            changing(lambda m: {"src_mask": later_keys(m.source.size(1))}),
        ),
        Mistake(
            *MASK_OFF_BY_ONE,
            changing(lambda m: source_padding(m.source.cumsum(1) > 1)),
        ),
        Mistake(
            *common.WIDTH_IGNORED,
            changing(lambda m: source_padding(m.source[:, ~m.source.all(0)])),
        ),
        Mistake(
            "argument-misnamed",
            "you passed an argument by a name that the layer does not have.",
            "The table above has all six names that `nn.Transformer` takes. Each starts with "
            "`src`, `tgt` or `memory`.",
            error=common.UNKNOWN_KEYWORD_ERROR,
        ),
    ),
    hints=(
        "Take the three attentions in turn. Whose slots are its keys, and which must it not see?",
        "You need two masks: the source's padding, `(B, S)`, and the target's future, `(T, T)`. "
        "In both, True hides.",
        "One of them is passed twice, under two names, since the memory is as long as the source.",
    ),
)
