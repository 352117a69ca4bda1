"""The tiny Transformer, the masks and the mistakes that several of these exercises share."""

from typing import Any

import torch
from torch import Tensor, nn

from grader.checking.exercise import LAYOUTS, Mistake
from grader.exercises.shared.steps import mask_one_by_one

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


def copy_of(module: nn.Module, memo: Any = None) -> nn.Module:
    """A copy with its own layers, weights and hooks, for every call. `deepcopy` is too slow."""
    twin = object.__new__(type(module))
    for name, value in vars(module).items():
        vars(twin)[name] = value.copy() if isinstance(value, dict | set) else value
    for name, layer in module.named_children():
        twin._modules[name] = copy_of(layer)
    for name, weight in module._parameters.items():
        if weight is not None:
            twin._parameters[name] = nn.Parameter(weight.clone(), weight.requires_grad)
    return twin


class TinyEncoder(nn.TransformerEncoder):
    __deepcopy__ = copy_of

    def __init__(self) -> None:
        super().__init__(nn.TransformerEncoderLayer(**_LAYER), num_layers=1)
        self.requires_grad_(False)

    def __repr__(self) -> str:
        return f"nn.TransformerEncoder, {WIDTH} wide, batch-first"


class TinyTransformer(nn.Transformer):
    __deepcopy__ = copy_of

    def __init__(self) -> None:
        super().__init__(num_encoder_layers=1, num_decoder_layers=1, **_LAYER)
        self.requires_grad_(False)

    def __repr__(self) -> str:
        return f"nn.Transformer, {WIDTH} wide, batch-first"


def small_vectors(*shape: int) -> Tensor:
    """From -2 to 2. Larger ones would saturate the softmax, and hide a key that leaks."""
    return torch.rand(shape) * 4 - 2


def padding_of(batch: Tensor, lengths: Tensor) -> Tensor:
    """Bool `(B, T)`, True past each row's length."""
    return ~mask_one_by_one(lengths, batch.size(1))


def later_keys(size: int) -> Tensor:
    keys = torch.arange(size)
    return torch.stack([keys > query for query in range(size)])


def real_slots_only(result: Any, real: Tensor) -> Any:
    """Zeroes the padded slots, where any finite number is right. A misshapen result is kept."""
    if isinstance(result, Tensor) and result.ndim == 3 and result.shape[:2] == real.shape:
        return result * real.unsqueeze(2)
    return result


INTEGER_MASK_ERROR = r"only bool and floating types of|Expected attn_mask dtype to be bool"
MASK_SHAPE_ERROR = r"expected `key_padding_mask` to be `None` or 2-D|The shape of the 2D attn_mask"

CAUSAL_MASK_INVERTED = Mistake(
    "causal-mask-inverted",
    "your causal mask is True where a query may look.",
    "`nn.Transformer` hides where a mask is True, so this hides the past and shows the future. "
    "Which keys should query 0 not see?",
)
DIAGONAL_HIDDEN = Mistake(
    "diagonal-hidden",
    "your causal mask hides each token from itself.",
    "A query needs its own input to predict the next token, and query 0 has no other key. "
    "On which diagonal should the hiding start?",
)
