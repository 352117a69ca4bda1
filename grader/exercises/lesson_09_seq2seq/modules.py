"""The encoder and the decoder the slow way, and how any such class gets the same weights."""

from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from grader.checking.compare import describe
from grader.checking.exercise import Mistake, Unusable
from grader.checking.layouts import LAYOUTS, Layout
from grader.checking.plain import to_plain

State = tuple[Tensor, Tensor]

# The three words; spare width and 0 as a token; equal sizes with three layers; a batch of one.
MODEL_LAYOUTS = (*LAYOUTS[:3], LAYOUTS[4])

_SETTINGS: dict[type[nn.Module], tuple[str, ...]] = {
    nn.Embedding: ("num_embeddings", "embedding_dim", "padding_idx"),
    nn.LSTM: ("input_size", "num_layers", "bidirectional", "hidden_size", "bias", "proj_size"),
    nn.Linear: ("in_features", "out_features"),
}


def join_directions(state: Tensor) -> Tensor:
    """`(2L, B, H/2)` to `(L, B, H)`."""
    return torch.stack([torch.cat(list(layer), dim=1) for layer in state.split(2)])


def join_rows(states: list[State]) -> State:
    return torch.cat([h for h, _ in states], dim=1), torch.cat([c for _, c in states], dim=1)


class SlowEncoder(nn.Module):
    def __init__(
        self, vocab_size: int, embedding_size: int, hidden_size: int, num_layers: int, pad_id: int
    ) -> None:
        super().__init__()
        self.embedding = nn.Embedding(vocab_size, embedding_size, padding_idx=pad_id)
        self.lstm = nn.LSTM(
            embedding_size, hidden_size // 2, num_layers, batch_first=True, bidirectional=True
        )

    def forward(self, source: Tensor, lengths: Tensor) -> tuple[Tensor, State]:
        rows, states = [], []
        for ids, length in zip(source, lengths.tolist(), strict=True):
            outputs, state = self.lstm(self.embedding(ids[None, :length]))
            rows.append(F.pad(outputs, (0, 0, 0, len(ids) - length)))
            states.append(state)
        h, c = join_rows(states)
        return torch.cat(rows), (join_directions(h), join_directions(c))


class SlowDecoder(nn.Module):
    def __init__(
        self, vocab_size: int, embedding_size: int, hidden_size: int, num_layers: int, pad_id: int
    ) -> None:
        super().__init__()
        self.embedding = nn.Embedding(vocab_size, embedding_size, padding_idx=pad_id)
        self.lstm = nn.LSTM(embedding_size, hidden_size, num_layers)
        self.output = nn.Linear(hidden_size, vocab_size)

    def forward(self, tokens: Tensor, state: State) -> tuple[Tensor, State]:
        rows, states = [], []
        for ids, h, c in zip(tokens, state[0].split(1, 1), state[1].split(1, 1), strict=True):
            outputs, after = self.lstm(self.embedding(ids)[:, None], (h, c))
            rows.append(self.output(outputs[:, 0]))
            states.append(after)
        return torch.stack(rows), join_rows(states)


def constructor_arguments(layout: Layout, hidden: int) -> dict[str, int]:
    return {
        "vocab_size": layout.classes,
        "embedding_size": layout.embedding,
        "hidden_size": hidden,
        "num_layers": layout.layers,
        "pad_id": layout.pad_id,
    }


def variant(base: type[nn.Module], **methods: Any) -> type[nn.Module]:
    """The class with those methods replaced."""
    return type(base.__name__, (base,), methods)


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

    def __init__(self, reference: type[nn.Module], layout: Layout, hidden: int) -> None:
        super().__init__()
        arguments = constructor_arguments(layout, hidden)
        model = reference(*arguments.values())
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


LAYER_MISTAKES = (
    Mistake(
        "layer-not-kept",
        "a layer is missing, is of another kind, or is kept under another name.",
        "The check puts its own weights into your layers, and finds them by name. Does each one "
        "go into the attribute that the statement gives?",
        error=r"^`__init__` must keep",
    ),
    Mistake(
        "padding-idx-not-set",
        "your embedding's padding row is not set to `pad_id`.",
        "Told the pad id, it starts that row at zero and never trains it. The id is not always 0.",
        error=r"^Your `embedding` has padding_idx",
    ),
    Mistake(
        "layers-do-not-match",
        "your LSTM does not have `num_layers` layers.",
        "The state has a slice for each layer, so encoder and decoder must have equally many.",
        error=r"^Your `lstm` has num_layers",
    ),
    Mistake(
        "state-not-a-pair",
        "you did not return two things, the second of them the pair `(h, c)`.",
        "An LSTM needs both `h` and `c` to carry on. Return them nested, as `nn.LSTM` does.",
        error=r"^(`forward` must return two things|The state that `forward` returns)",
    ),
)
