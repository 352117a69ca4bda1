"""The words of PyTorch that an edit may put in. A gap here costs a pointer, and never a mark."""

from collections.abc import Iterator
from itertools import combinations

import torch

from grader.tracing.values import Kind, Summary

_FAMILIES = [
    family.split()
    for family in """
    < <= > >= == !=
    + - * / //
    // % /
    * @
    & | ^
    and or
    += -= *= /= =
    |= &= =
    lt le gt ge eq ne
    sum mean amax max cumsum
    max min amax amin argmax argmin
    softmax log_softmax
    cross_entropy nll_loss
    exp log
    any all
    squeeze unsqueeze
    cat stack
    zeros ones empty
    zeros_like ones_like
    new_zeros new_ones
    triu tril
    sort argsort
    view reshape expand repeat permute transpose
    repeat repeat_interleave
    float long bool
    append extend
    ceil floor
    values indices keys items
    size numel
    tanh relu sigmoid
    sorted list set
    flip roll
    logical_and logical_or
    """.strip().splitlines()
]

NUMBERS = ("0", "1", "2", "(-1)", "(-2)", "float('-inf')")
WORDS = ("sum", "mean", "none", "-inf", "inf")
SLICES = (":", "1:", ":-1", "0", "-1")
LAST_ARGUMENTS = ("1", "-1", "0")
# Reading one of these from a tensor does not depend on its values or on a missing step.
PROPERTIES = ("device", "dtype")
KEYWORDS = {
    "dim": ("0", "1", "2", "-1"),
    "dtype": ("torch.long", "torch.bool", "torch.float"),
    "reduction": ("'sum'", "'none'"),
    "diagonal": ("1", "-1"),
    "min": ("0", "1"),
    "dropout": ("0.0",),
}
USUAL = {
    "dim": None,
    "keepdim": False,
    "dtype": None,
    "descending": False,
    "diagonal": 0,
    "attn_mask": None,
    "num_classes": None,
}
NEVER_AT_FAULT = (
    "device",
    "size_average",
    "reduce",
    "inplace",
    "num_workers",
    "pin_memory",
    "out",
    "timeout",
    "prefetch_factor",
)


def relatives_of(word: str) -> list[str]:
    found = [other for family in _FAMILIES if word in family for other in family]
    if word.isidentifier() and hasattr(
        torch.Tensor, twin := word[:-1] if word.endswith("_") else f"{word}_"
    ):
        found += [twin] if word.endswith("_") or "fill" in word else []
    return found


def wrappers_of(value: Summary) -> Iterator[tuple[str, bool]]:
    """Steps that may have been left out after this value, and whether they often are."""
    common: list[str] = []
    rare: list[str] = []
    match value.kind:
        case Kind.TENSOR:
            common, rare = _of_tensor(value.shape or (), value.dtype)
        case Kind.NUMBER if isinstance(value.value, bool):
            common = ["(not {})"]
        case Kind.NUMBER:
            common = ["({} - 1)", "({} + 1)", "(-{})"]
            rare = [
                "({} * 2)",
                "({} // 2)",
                "(1 - {})",
                "int({})",
                "torch.tensor({})",
                "torch.arange({})",
                "math.exp({})",
            ]
        case Kind.TUPLE:
            common, rare = ["{}[0]", "{}[1]"], ["list({})", "torch.tensor({})"]
        case Kind.PACKED:
            common = ["{}.data"]
        case Kind.LIST:
            rare = [
                "torch.tensor({})",
                "torch.stack({})",
                "len({})",
                "sorted({})",
                "list({})",
                "sum({})",
                "{}[::-1]",
            ]
        case Kind.OTHER if value.value != "module":
            rare = ["list({})", "sorted({})", "len({})", "{}.items()"]
    yield from ((form, True) for form in common)
    yield from ((form, False) for form in rare)


def _of_tensor(shape: tuple[int, ...], dtype: torch.dtype | None) -> tuple[list[str], list[str]]:
    axes = range(len(shape))
    common = [f"{{}}.unsqueeze({axis})" for axis in range(len(shape) + 1) if len(shape) < 4]
    common += [f"{{}}.squeeze({axis})" for axis in axes if shape[axis] == 1]
    common += [f"{{}}.transpose({one}, {other})" for one, other in combinations(axes[:3], 2)]
    rare = ["{}.clone()", "{}.item()" if not shape else "{}.tolist()"]
    if shape:
        rare += [
            "{}.sum()",
            "{}.max()",
            "{}[0]",
            "{}[-1]",
            *(f"{{}}.sum({a})" for a in axes if len(shape) > 1),
        ]
    if len(shape) == 1:
        common += ["{}[:, None, None]"]
    if len(shape) > 1:
        rare += ["{}.flatten()", "{}.flip(1)", "{}[:, :-1]", "{}[:, 1:]"]
    if len(shape) > 2:
        rare += ["{}.flatten(0, 1)", "{}.flatten(1)", "{}.contiguous()"]
    if dtype is torch.bool:
        common += ["(~{})"]
        rare += ["{}.float()", "{}.long()", "{}.all()", "{}.any()", "{}.any(1)", "{}.cumsum(1)"]
    elif dtype and dtype.is_floating_point:
        common += ["(-{})"]
        rare += ["{}.long()", "{}.bool()", "{}.mean()", "{}.exp()", "{}.tanh()", "{}.argmax(-1)"]
        rare += (
            ["{}.softmax(-1)", "{}.log_softmax(-1)", "{}.amax(1)", "{}.mean(1)"] if shape else []
        )
    else:
        common += ["({} - 1)", "({} + 1)"]
        rare += [
            "{}.float()",
            "{}.bool()",
            "{}.clamp(min=0)",
            "{}.clamp(min=1)",
            "{}.argsort()",
            "{}.amax(1)",
        ]
    return common, rare
