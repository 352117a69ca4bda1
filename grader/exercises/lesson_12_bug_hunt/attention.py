"""The attender and the left reader, which share their layers."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from grader.checking.exercise import Mistake
from grader.exercises.lesson_02_padding import MASK_OFF_BY_ONE, mask_one_by_one, step_at
from grader.exercises.lesson_11_transformer.common import FILLER_TOO_HIGH, HIGH_FILLERS, loud_key
from grader.exercises.lesson_12_bug_hunt.repairs import (
    INFINITY_TIMES_ZERO,
    PAD,
    Layers,
    repair,
    variants,
)

FromMask = Callable[[Tensor], Tensor]
POSITIONS = 32


def attention_layers(hidden: int) -> dict[str, nn.Module]:
    return {
        "positions": nn.Embedding(POSITIONS, hidden),
        "attention": nn.MultiheadAttention(hidden, 2, batch_first=True),
    }


def attended(
    layers: Layers, ids: Tensor, places: Tensor, add_input: bool = True, /, **options: Tensor | bool
) -> Tensor:
    x = layers.embedding(ids) + layers.positions(places)
    outputs = layers.attention(x, x, x, **options)[0]
    return x + outputs if add_input else outputs


def attend_one_word(layers: Layers, word: Tensor) -> Tensor:
    return layers.head(attended(layers, word, torch.arange(len(word)))[-1])


def loud_padding(layers: Layers, letter: Tensor) -> None:
    token = layers.embedding(letter) + layers.positions.weight[0]
    layers.embedding.weight[PAD] = loud_key(layers.attention, token)


def adding(filler: float) -> FromMask:
    return lambda real: ~real * filler


def columns(real: Tensor) -> Tensor:
    return torch.arange(real.size(1))


NO_MASK = (
    "attention-ignores-padding",
    "nothing hides the padding from the attention now.",
    "Every query then gives weight to the padded keys. Which argument hides them?",
)
MASK_INVERTED = (
    "key-padding-mask-inverted",
    "your mask hides the real keys and shows the padding.",
    "In `key_padding_mask`, True means hidden. What does True mean in `real_mask`?",
)
INPUT_NOT_ADDED = (
    "residual-dropped",
    "you no longer add the attention's input to its output.",
    "The audit passes that, but it is another model. What does the original do with `x` on the "
    "line that calls the attention?",
)


# repair_attender


@variants
def attender(
    layers: Layers,
    ids: Tensor,
    lengths: Tensor,
    mask: FromMask = torch.logical_not,
    argument: str = "key_padding_mask",
    extra: int = 0,
    last_column: bool = False,
    add_input: bool = True,
    need_weights: bool = True,  # without them, a row with every key hidden gives zeros, not NaN
) -> Tensor:
    real = mask_one_by_one(lengths + extra, ids.size(1))
    x = attended(
        layers, ids, columns(real), add_input, need_weights=need_weights, **{argument: mask(real)}
    )
    return layers.head(x[:, -1] if last_column else step_at(x, lengths - 1))


repair_attender = repair(
    "repair_attender",
    middle=attention_layers,
    alone=attend_one_word,
    longest=POSITIONS,
    odd_weights=(loud_padding,),
    mistakes=(
        Mistake(
            "float-zero-one-mask",
            "the bug is still there: your mask moves the padding's scores by only 1.",
            "This happens with a float mask of 0 and 1, which is added to the scores, and a "
            "difference of 1 hides nothing. Which dtype does the layer read as hide or show?",
            (attender(mask=lambda real: (~real).float()), attender(mask=Tensor.float)),
        ),
        Mistake(
            "integer-mask",
            "your mask is made of integers.",
            "The layer takes two kinds: floats, which it adds to the scores, and one other.",
            error=r"only bool and floating types of key_padding_mask",
        ),
        Mistake(
            "arithmetic-on-bool",
            "you used a bool tensor in a subtraction.",
            "`1 - mask` flips a mask of numbers. Which operator flips True and False?",
            error=r"Subtraction, the `-` operator, with (a bool|two bool)",
        ),
        Mistake(
            *MASK_INVERTED,
            (
                attender(mask=torch.clone),
                attender(mask=torch.clone, need_weights=False),
                attender(mask=lambda real: real * -1e9),
            ),
        ),
        Mistake(*NO_MASK, attender(mask=torch.zeros_like)),
        Mistake(*FILLER_TOO_HIGH, tuple(attender(mask=adding(x)) for x in HIGH_FILLERS)),
        Mistake(
            "padding-mask-wrong-shape",
            "your padding mask is transposed, or is passed as `attn_mask`.",
            "`attn_mask` is queries by keys, the same for every row. A mask that differs from row "
            "to row is `(B, T)`, and has an argument of its own.",
            (attender(argument="attn_mask"), attender(mask=lambda real: ~real.T)),
        ),
        Mistake(*INFINITY_TIMES_ZERO, attender(mask=lambda real: ~real * -torch.inf)),
        Mistake(*MASK_OFF_BY_ONE, attender(extra=1)),
        Mistake(*INPUT_NOT_ADDED, attender(add_input=False)),
        Mistake(
            "last-column-not-last-step",
            "you read the last column.",
            "The mask is right now, but it hides only keys: a padded slot still has an output. "
            "Where did the original read each row?",
            attender(last_column=True),
        ),
    ),
    hints=(
        "Print `is_padding`. Its values say the right thing. What about its dtype?",
        "Lesson 11 has two kinds of mask. One hides keys, and one is added to the scores.",
        "Give the layer a bool mask that is True on the padding.",
    ),
)


# repair_left_reader


def counted(real: Tensor) -> Tensor:
    return (real.cumsum(1) - 1).clamp(min=0)


@variants
def left_reader(
    layers: Layers,
    ids: Tensor,
    lengths: Tensor,
    places: FromMask = counted,
    mask: FromMask = torch.logical_not,
    last_column: bool = True,
    add_input: bool = True,
) -> Tensor:
    real = mask_one_by_one(lengths, ids.size(1)).flip(1)
    x = attended(layers, ids, places(real), add_input, key_padding_mask=mask(real))
    return layers.head(x[:, -1] if last_column else step_at(x, lengths - 1))


def shifted_by_longest(real: Tensor) -> Tensor:
    lengths = real.sum(1, keepdim=True)
    return (columns(real) - (lengths.max() - lengths)).clamp(min=0)


def as_if_on_the_right(real: Tensor) -> Tensor:
    return ~real.flip(1)


repair_left_reader = repair(
    "repair_left_reader",
    middle=attention_layers,
    alone=attend_one_word,
    longest=POSITIONS,
    odd_weights=(loud_padding,),
    left=True,
    mistakes=(
        Mistake(
            "positions-count-padding",
            "the bug is still there: positions are counted from the edge of the batch.",
            "Alone, a word's first letter has position 0. Which position does it get after two "
            "slots of padding?",
            left_reader(places=columns),
        ),
        Mistake(
            "positions-start-at-one",
            "each word's positions start at 1.",
            "The audit passes that, but it is another model: alone, the original starts at 0. "
            "What is a running count at the first real step?",
            left_reader(places=lambda real: real.cumsum(1)),
        ),
        Mistake(
            "position-outside-table",
            "you looked up a row that an embedding does not have.",
            "Is it a position? If the real steps start at 0, the padding before them goes below "
            "0. It is looked up too, though it is hidden later. What can you give it?",
            error=r"^IndexError: index out of range in self",
        ),
        Mistake(
            "positions-from-the-end",
            "you count positions back from the end of the word.",
            "The audit passes that, but it is another model. Which letter has position 0 in the "
            "original, for a word alone?",
            left_reader(places=lambda real: columns(real).flip(0)),
        ),
        Mistake(
            "width-from-longest",
            "you work out each row's padding from the longest word.",
            "T may be more than the longest length. How many padded slots come before a word then?",
            left_reader(places=shifted_by_longest),
        ),
        Mistake(
            "counted-the-wrong-slots",
            "your positions count the padding, or count down the batch.",
            "A letter's position is the number of real steps before it in its own row. Which "
            "mask did you add up, and along which axis?",
            (
                left_reader(places=lambda real: counted(~real)),
                left_reader(places=lambda real: (~real).cumsum(1)),
                left_reader(places=lambda real: counted(real.T).T),
            ),
        ),
        Mistake(
            "padding-side-mismatch",
            "part of your code takes the padding to be on the right.",
            "`real_mask` and `lengths - 1` both assume that a word starts in column 0. Where do "
            "these words start, and where do they end?",
            (
                left_reader(last_column=False),
                left_reader(mask=as_if_on_the_right),
                left_reader(places=lambda real: counted(real.flip(1))),
                left_reader(places=lambda real: counted(real.flip(1)), mask=as_if_on_the_right),
                left_reader(places=columns, mask=as_if_on_the_right),
                left_reader(places=columns, mask=as_if_on_the_right, last_column=False),
                left_reader(places=columns, last_column=False),
            ),
        ),
        Mistake(*MASK_INVERTED, left_reader(mask=torch.clone)),
        Mistake(*NO_MASK, left_reader(mask=torch.zeros_like)),
        Mistake(*INPUT_NOT_ADDED, left_reader(add_input=False)),
    ),
    hints=(
        "Each row needs positions of its own, so `places` must become `(B, T)`.",
        "A letter's position is the number of real steps before it. `cumsum` keeps a running "
        "total along an axis.",
        "Keep a running count of the mask, and make it start at 0. `clamp` keeps the padding's "
        "positions from going negative.",
    ),
)
