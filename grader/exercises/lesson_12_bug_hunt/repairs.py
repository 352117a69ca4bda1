"""What the repairs share. An answer is a class, which is run with the check's own weights."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from grader.checking.exercise import Exercise, Inputs, Mistake, Unusable
from grader.checking.layouts import ONE_TOKEN, Layout
from grader.checking.weights import set_weights

Layers = Any  # an nn.ModuleDict, read by attribute as a model's own layers are
PAD = 0
# A recurrent layer pays for every step, so its long case is cut to this.
RECURRENT_STEPS = 70
LAYOUTS = (
    Layout((3, 2, 4), width=4, hidden=2, classes=5),
    Layout((1, 3), width=5, hidden=4, classes=3),
    # All sizes equal, so that swapped axes raise no error; its sort is not its own inverse.
    Layout((2, 4, 1, 3), width=4, hidden=4, classes=4),
    Layout((2,), width=3, hidden=4, classes=5),
)


@dataclass(frozen=True, eq=False)
class Forward:
    """A reference or a known mistake: a forward pass over given layers, with no class to build."""

    run: Callable[..., Tensor]
    options: dict[str, Any]

    def __call__(self, layers: Layers, ids: Tensor, lengths: Tensor) -> Tensor:
        return self.run(layers, ids, lengths, **self.options)


def variants(run: Callable[..., Tensor]) -> Callable[..., Forward]:
    """Turns a forward pass with keyword options into a maker of its variants."""
    return lambda **options: Forward(run, options)


def one_by_one(
    layers: Layers, ids: Tensor, lengths: Tensor, alone: Callable[[Layers, Tensor], Tensor]
) -> Tensor:
    return torch.stack([alone(layers, row[row != PAD]) for row in ids])


def run_model(
    answer: Any, layers: Layers, ids: Tensor, lengths: Tensor | None = None, pad_id: int = PAD
) -> Any:
    lengths = (ids != pad_id).sum(1) if lengths is None else lengths
    if isinstance(answer, Forward):
        return answer(layers, ids, lengths)
    if not (isinstance(answer, type) and issubclass(answer, nn.Module)):
        raise Unusable("Give the check your class itself: its name, with no brackets after it.")
    model = answer(*layers.embedding.weight.shape, layers.head.out_features).eval()
    wanted, own = dict(layers.named_parameters()), dict(model.named_parameters())
    for name in sorted(wanted.keys() | own.keys()):
        if name not in own or name not in wanted or own[name].shape != wanted[name].shape:
            raise Unusable(
                f"Your model's weights differ from the original's at `{name}`. Keep its layers, "
                "with their names and sizes, and add none."
            )
        owner, _, leaf = name.rpartition(".")
        setattr(model.get_submodule(owner), leaf, wanted[name])
    return model(ids, lengths)


def repair(
    exercise_id: str,
    *,
    middle: Callable[[int], dict[str, nn.Module]],
    alone: Callable[[Layers, Tensor], Tensor],
    mistakes: tuple[Mistake, ...],
    hints: tuple[str, ...],
    directions: int = 1,
    left: bool = False,
    longest: int = 1000,
    odd_weights: tuple[Callable[[Layers, Tensor], None], ...] = (),
    probe: Callable[..., Any] = run_model,
) -> Exercise:
    """`middle` makes the layers between the embedding and the head. `alone` runs one word.

    No batch is wider than `longest`. Each of `odd_weights` adds a case of one letter, and is given
    its layers to change, and that letter's id.
    """

    def case(layout: Layout) -> Inputs:
        lengths = tuple(min(length, longest) for length in layout.lengths)
        layout = replace(layout, lengths=lengths, width=min(layout.width, longest))
        hidden = layout.hidden + layout.hidden % 2  # even, for two heads of attention
        layers = nn.ModuleDict(
            {
                "embedding": nn.Embedding(layout.classes, hidden),
                **middle(hidden),
                "head": nn.Linear(directions * hidden, layout.classes),
            }
        )
        set_weights(layers, int(torch.randint(2**31, ())))
        ids = replace(layout, pad_id=PAD).ids()
        if left:  # a verdict's picture would take lengths to mean padding on the right
            return {"layers": layers, "ids": ids.flip(1), "pad_id": PAD}
        return {"layers": layers, "ids": ids, "lengths": layout.length_tensor()}

    @torch.no_grad()
    def case_with(change: Callable[[Layers, Tensor], None]) -> Inputs:
        inputs = case(ONE_TOKEN)
        change(inputs["layers"], inputs["ids"].max())
        return inputs

    return Exercise(
        exercise_id,
        case=case,
        reference=Forward(one_by_one, {"alone": alone}),
        probe=probe,
        layouts=LAYOUTS,
        extra_cases=tuple(partial(case_with, change) for change in odd_weights),
        axes={"ids": "B T", "result": "B V"},
        no_loop=True,
        extremes=True,
        mistakes=mistakes,
        hints=hints,
    )


def gru_layer(hidden: int) -> dict[str, nn.Module]:
    return {"gru": nn.GRU(hidden, hidden, batch_first=True)}


MASK_INVERTED = (
    "mask-inverted",
    "you hid the real steps and kept the padding.",
    "`real_mask` is True on the real steps, and `masked_fill` changes the places where its mask "
    "is True. Which way round is yours?",
)
INFINITY_TIMES_ZERO = (
    "infinity-times-zero",
    "every number of your result is NaN.",
    "One NaN among the scores spoils a whole softmax, and so does hiding every step. Did you "
    "multiply a mask by infinity? `0 * inf` is NaN, not 0. Which method replaces values without "
    "any arithmetic?",
)
