"""The tiny Transformer, the masks and the messages that several of these exercises share."""

from typing import Any

import torch
from torch import Tensor, nn

from grader.checking.layouts import LAYOUTS
from grader.exercises.lesson_02_padding import mask_one_by_one

WIDTH = 4  # E

# The three words; no row of full width; B = T = E; a batch of one.
MODEL_LAYOUTS = (LAYOUTS[0], LAYOUTS[1], LAYOUTS[3], LAYOUTS[4])

# The large epsilon stops a norm over four numbers from magnifying rounding errors.
_LAYER: dict[str, Any] = {
    "d_model": WIDTH,
    "nhead": 2,
    "dim_feedforward": 6,
    "dropout": 0.0,
    "activation": "gelu",
    "layer_norm_eps": 0.1,
    "batch_first": True,
}


def copy_of(module: nn.Module) -> nn.Module:
    """A copy with its own layers, weights and hooks, in a fraction of `deepcopy`'s time."""
    twin = object.__new__(type(module))
    for name, value in vars(module).items():
        vars(twin)[name] = value.copy() if isinstance(value, dict | set) else value
    for name, layer in module.named_children():
        twin._modules[name] = copy_of(layer)
    for name, weight in module._parameters.items():
        if weight is not None:
            twin._parameters[name] = nn.Parameter(weight.clone(), weight.requires_grad)
    return twin


class QuicklyCopied(nn.Module):
    """Inputs are copied for every call, and copying a Transformer costs more than running it."""

    def __deepcopy__(self, memo: Any) -> nn.Module:
        return copy_of(self)


class TinyEncoder(nn.TransformerEncoder, QuicklyCopied):
    def __init__(self) -> None:
        super().__init__(nn.TransformerEncoderLayer(**_LAYER), num_layers=1)
        self.requires_grad_(False)

    def __repr__(self) -> str:
        return f"nn.TransformerEncoder, {WIDTH} wide, batch-first"


class TinyTransformer(nn.Transformer, QuicklyCopied):
    def __init__(self) -> None:
        super().__init__(num_encoder_layers=1, num_decoder_layers=1, **_LAYER)
        self.requires_grad_(False)

    def __repr__(self) -> str:
        return f"nn.Transformer, {WIDTH} wide, batch-first"


def small_vectors(*shape: int) -> Tensor:
    """From -2 to 2. Larger ones would saturate the softmax, and hide a key that leaks."""
    return torch.rand(shape) * 4 - 2


@torch.no_grad()
def loud_key(attention: Any, token: Tensor) -> Tensor:
    """A vector to which `token` gives a score of about 300 in one head, and no more in any other.

    In the padding, it outweighs an additive mask of -100, and not one of -1000.
    """
    heads = (attention.num_heads, attention.head_dim)
    query = (attention.in_proj_weight @ token + attention.in_proj_bias).chunk(3)[0].view(heads)
    to_keys = attention.in_proj_weight.chunk(3)[1].unflatten(0, heads)
    slopes = torch.einsum("hd,hde->he", query, to_keys) / attention.head_dim**0.5
    steepest = slopes[slopes.norm(dim=1).argmax()]
    return 300 * steepest / steepest.square().sum()


def padding_of(batch: Tensor, lengths: Tensor) -> Tensor:
    """Bool `(B, T)`, True past each row's length."""
    return ~mask_one_by_one(lengths, batch.size(1))


def real_slots_only(result: Any, real: Tensor) -> Any:
    """Zeroes the padded slots, where any finite number is right. A misshapen result is kept."""
    if isinstance(result, Tensor) and result.ndim == 3 and result.shape[:2] == real.shape:
        return result * real.unsqueeze(2)
    return result


PADDING_MASK_INVERTED = (
    "key-padding-mask-inverted",
    "a mask hides the real tokens from the attention.",
    "In earlier lessons True meant real, but these layers hide a key where the mask is True. "
    "Where is your padding mask True? Which way should its comparison point?",
)
MASK_OF_ZEROS_AND_ONES = (
    "float-zero-one-mask",
    "a mask holds numbers that hide nothing, in place of True and False.",
    "A float mask is added to the scores, and adding 1 hides nothing. An integer mask is refused. "
    "Which dtype makes a mask hide?",
)
FILLER_TOO_HIGH = (
    "filler-too-high",
    "a key that should be hidden still gets weight when it scores far above the others.",
    "Softmax sees only the differences between scores, and the padding may hold any numbers. So "
    "a number such as -20 or -100 does not always hide a key. Which kind of mask always does?",
)
HIGH_FILLERS = (-20.0, -100.0)
INTEGER_MASK_ERROR = r"only bool and floating types of|Expected attn_mask dtype to be bool"
PADDING_MASK_MISSHAPEN = (
    "padding-mask-wrong-shape",
    "a mask has the wrong shape for the argument that it went into.",
    "A padding mask is batch by keys, with two axes, whatever the layout. It belongs in an "
    "argument whose name ends in `key_padding_mask`: the others take queries by keys. Did you "
    "pass it by name?",
)
EXTRA_AXIS_ERROR = r"expected `key_padding_mask` to be `None` or 2-D"
WIDTH_IGNORED = (
    "width-ignored",
    "your padding mask stops at the longest length.",
    "A batch can be padded wider than its longest row, and the mask needs a column for every key. "
    "Which tensor knows the width?",
)
UNKNOWN_KEYWORD_ERROR = r"(forward|attention)\(\) got an unexpected keyword argument"
