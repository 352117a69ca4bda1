"""How any encoder or decoder class is built, given the same weights, and read."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import nn

from grader.checking.compare import describe
from grader.checking.exercise import LAYOUTS, Layout, Unusable
from grader.checking.plain import to_plain
from grader.exercises import catalogue
from grader.exercises.shared.lstms import State, constructor_arguments

# The three words; spare width and 0 as a token; equal sizes with three layers; a batch of one.
MODEL_LAYOUTS = (*LAYOUTS[:3], LAYOUTS[4])

_SETTINGS: dict[type[nn.Module], tuple[str, ...]] = {
    nn.Embedding: ("num_embeddings", "embedding_dim", "padding_idx"),
    nn.LSTM: ("input_size", "num_layers", "bidirectional", "hidden_size", "bias", "proj_size"),
    nn.Linear: ("in_features", "out_features"),
}

# Known by what the probes say.
NO_PADDING_IDX = catalogue.PADDING_IDX_NOT_SET.by(error=r"^Your `embedding` has padding_idx")
NOT_A_PAIR = catalogue.STATE_NOT_A_PAIR.by(error=r"^`\w+` must return|^The state that|nested tuple")


def join_rows(states: list[State]) -> State:
    return torch.cat([h for h, _ in states], dim=1), torch.cat([c for _, c in states], dim=1)


def instance_of(answer: Any, *arguments: Any) -> nn.Module:
    model = answer(*arguments)
    if not isinstance(model, nn.Module):
        raise Unusable("Your class must be a subclass of nn.Module.")
    return model.eval()


def pair_of(returned: Any, complaint: str) -> tuple[Any, Any]:
    # A PackedSequence is a tuple too, but of four.
    if not isinstance(returned, tuple | list) or len(returned) != 2:
        raise Unusable(f"{complaint} Yours is {describe(to_plain(returned))}.")
    return returned[0], returned[1]


def result_and_state(returned: Any, method: str, name: str) -> dict[str, Any]:
    """`(result, (h, c))`, with a name for each part so that a verdict can say which differs."""
    result, state = pair_of(returned, f"`{method}` must return two things, {name} and the state.")
    h, c = pair_of(state, f"The state that `{method}` returns must be the pair (h, c).")
    return {name: result, "h": h, "c": c}


@dataclass(frozen=True)
class _Parts:
    """What a class built from these arguments must hold."""

    arguments: dict[str, int]
    kinds: dict[str, type[nn.Module]]
    settings: list[tuple[str, str, Any]]
    shapes: dict[str, torch.Size]

    def __deepcopy__(self, memo: Any) -> "_Parts":
        return self  # inputs are copied for every call, and this one never changes

    def check(self, model: nn.Module) -> None:
        for name, kind in self.kinds.items():
            if not isinstance(getattr(model, name, None), kind):
                raise Unusable(f"`__init__` must keep an nn.{kind.__name__} as `self.{name}`.")
        for name, setting, wanted in self.settings:
            if (found := getattr(getattr(model, name), setting)) != wanted:
                raise Unusable(f"Your `{name}` has {setting}={found}, and needs {wanted} here.")
        if odd := sorted(set(self.shapes) ^ {name for name, _ in model.named_parameters()}):
            raise Unusable(f"Your weights differ from the statement's in `{odd[0]}`.")


class Blueprint(nn.Module):
    """A constructor's arguments, and weights for whichever class is built from them.

    As an input of a case, it gets the gradients of the student's layers, so these are checked too.
    """

    def __init__(self, holder: type[nn.Module], layout: Layout, hidden: int) -> None:
        super().__init__()
        arguments = constructor_arguments(layout, hidden)
        model = holder(*arguments.values())
        layers = dict(model.named_children())
        self.parts = _Parts(
            arguments,
            {name: type(layer) for name, layer in layers.items()},
            [(n, key, getattr(x, key)) for n, x in layers.items() for key in _SETTINGS[type(x)]],
            {name: weight.shape for name, weight in model.named_parameters()},
        )
        self.weights = nn.Parameter(torch.rand(sum(w.numel() for w in model.parameters())) * 2 - 1)

    def __repr__(self) -> str:
        return "\n".join(f"{name}={value}" for name, value in self.parts.arguments.items())

    def run(self, answer: Any, *inputs: Any) -> Any:
        """Build the class, and call it with these weights in place of its own."""
        model = instance_of(answer, *self.parts.arguments.values())
        self.parts.check(model)
        shapes = self.parts.shapes
        pieces = self.weights.split([shape.numel() for shape in shapes.values()])
        weights = {name: x.view(shapes[name]) for name, x in zip(shapes, pieces, strict=True)}
        return torch.func.functional_call(model, weights, inputs, tie_weights=False)
