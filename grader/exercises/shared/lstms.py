"""The small LSTMs that answers are tried on."""

from dataclasses import replace
from typing import Any

from torch import Tensor, nn
from torch.nn.modules.module import register_module_forward_pre_hook
from torch.nn.utils.rnn import PackedSequence, pack_padded_sequence

from grader.checking.exercise import LAYOUTS, Answer, Layout, Unusable, call_with_inputs
from grader.exercises import catalogue

State = tuple[Tensor, Tensor]

# Fewer layers than the standard layouts have: an LSTM is slow, and each is run many times.
LSTM_LAYOUTS = (
    replace(LAYOUTS[0], embedding=1),
    LAYOUTS[1],
    replace(LAYOUTS[2], layers=1),
    replace(LAYOUTS[3], layers=1),
    *LAYOUTS[4:6],
)

OTHER_WEIGHTS = "The layer that you called does not have the weights of `lstm`."


ANOTHER_LSTM = catalogue.ANOTHER_LSTM_USED.by(error=OTHER_WEIGHTS)


def lstm_for(layout: Layout, *, batch_first: bool = True) -> nn.LSTM:
    lstm = nn.LSTM(
        layout.embedding,
        layout.hidden,
        layout.layers,
        batch_first=batch_first,
        bidirectional=layout.directions == 2,
    )
    # Wider than the default, so that one step too many moves the state well past the tolerance.
    for weight in lstm.parameters():
        nn.init.uniform_(weight, -1, 1)
    # A long case compares no gradients, and recording them would take most of its time.
    return lstm.requires_grad_(not layout.is_long)


def small_values(layout: Layout, *shape: int) -> Tensor:
    """Never the readable whole numbers, which would saturate an LSTM."""
    return replace(layout, readable=False).values(*shape)


def pack(inputs: Tensor, lengths: Tensor) -> PackedSequence:
    return pack_padded_sequence(inputs, lengths, batch_first=True, enforce_sorted=False)


def on_the_given_lstm(answer: Answer, **inputs: Any) -> Any:
    """A probe that stops an answer before it runs another LSTM."""
    given = inputs["lstm"].weight_ih_l0

    def inspect(layer: nn.Module, _: object) -> None:
        if isinstance(layer, nn.RNNBase) and not any(map(given.equal, layer.parameters())):
            raise Unusable(OTHER_WEIGHTS)

    with register_module_forward_pre_hook(inspect):
        return call_with_inputs(answer, **inputs)


def constructor_arguments(layout: Layout, hidden: int) -> dict[str, int]:
    return {
        "vocab_size": layout.classes,
        "embedding_size": layout.embedding,
        "hidden_size": hidden,
        "num_layers": layout.layers,
        "pad_id": layout.pad_id,
    }
