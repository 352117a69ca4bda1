"""What the repairs share. An answer is a class, which is run with the check's own weights."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from grader.checking.exercise import Exercise, Inputs, Mistake, Unusable
from grader.checking.layouts import ONE_TOKEN, Layout
from grader.checking.weights import set_weights
from grader.exercises.shared.attention import loud_key

Layers = Any  # an nn.ModuleDict, read by attribute as a model's own layers are
PAD = 0
POSITIONS = 32
LAYOUTS = (
    Layout((3, 2, 4), width=4, hidden=2, classes=5),
    Layout((1, 3), width=5, hidden=4, classes=3),
    # All sizes equal, so that swapped axes raise no error; its sort is not its own inverse.
    Layout((2, 4, 1, 3), width=4, hidden=4, classes=4),
    Layout((2,), width=3, hidden=4, classes=5),
)


def run_model(
    answer: Any, layers: Layers, ids: Tensor, lengths: Tensor | None = None, pad_id: int = PAD
) -> Any:
    lengths = (ids != pad_id).sum(1) if lengths is None else lengths
    # References and known mistakes are plain functions, with no class to build.
    if str(getattr(answer, "__module__", "")).startswith(__package__):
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


def gru_layer(hidden: int) -> dict[str, nn.Module]:
    return {"gru": nn.GRU(hidden, hidden, batch_first=True)}


def repair(
    exercise_id: str,
    *,
    alone: Callable[[Layers, Tensor], Tensor],
    mistakes: tuple[Mistake, ...],
    hints: tuple[str, ...],
    middle: Callable[[int], dict[str, nn.Module]] = gru_layer,
    directions: int = 1,
    left: bool = False,
    longest: int = 70,  # a recurrent layer pays for every step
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
        layers = nn.ModuleDict({"embedding": nn.Embedding(layout.classes, hidden)} | middle(hidden))
        layers["head"] = nn.Linear(directions * hidden, layout.classes)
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

    def one_by_one(layers: Layers, ids: Tensor, lengths: Tensor) -> Tensor:
        return torch.stack([alone(layers, row[row != PAD]) for row in ids])

    return Exercise(
        exercise_id,
        case=case,
        layouts=LAYOUTS,
        extra_cases=tuple(partial(case_with, change) for change in odd_weights),
        extremes=True,
        axes={"ids": "B T", "result": "B V"},
        no_loop=True,
        probe=probe,
        reference=one_by_one,
        mistakes=mistakes,
        hints=hints,
    )


def states(layers: Layers, ids: Tensor) -> Tensor:
    return layers.gru(layers.embedding(ids))[0]


def attention_layers(hidden: int) -> dict[str, nn.Module]:
    return {
        "positions": nn.Embedding(POSITIONS, hidden),
        "attention": nn.MultiheadAttention(hidden, 2, batch_first=True),
    }


def loud_padding(layers: Layers, letter: Tensor) -> None:
    token = layers.embedding(letter) + layers.positions.weight[0]
    layers.embedding.weight[PAD] = loud_key(layers.attention, token)


def attend(layers: Layers, word: Tensor) -> Tensor:
    x = layers.embedding(word) + layers.positions(torch.arange(len(word)))
    return layers.head((x + layers.attention(x, x, x)[0])[-1])


repair_attention = partial(
    repair, middle=attention_layers, longest=POSITIONS, odd_weights=(loud_padding,), alone=attend
)
MODEL_CHANGED = Mistake(
    "model-changed",
    "you changed what the model gives for a word alone.",
    "The audit passes that, but it is another model, and trained weights would no longer fit. A "
    "repair changes only what batching does.",
)
