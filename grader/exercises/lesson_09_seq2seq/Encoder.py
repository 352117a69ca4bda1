"""A packed two-way LSTM, whose state is made to fit the decoder."""

from dataclasses import replace
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence, pack_padded_sequence, pad_packed_sequence

from grader.checking import general_mistakes
from grader.checking.exercise import Exercise, Inputs, Layout, Mistake, Unusable, altered
from grader.exercises import catalogue
from grader.exercises.lesson_09_seq2seq import modules
from grader.exercises.shared.lstms import State


class Layers(nn.Module):
    def __init__(self, vocab: int, size: int, hidden: int, layers: int, pad_id: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(vocab, size, padding_idx=pad_id)
        self.lstm = nn.LSTM(size, hidden // 2, layers, batch_first=True, bidirectional=True)


def padded_source(layout: Layout) -> Inputs:
    # A packed LSTM pays for every step of every layer, so the wide batches are made smaller.
    if layout.is_long:  # it keeps its width, which packing skips
        layout = replace(layout, lengths=tuple(min(length, 40) for length in layout.lengths))
    elif layout.width > 5:
        halved = tuple((length + 1) // 2 for length in layout.lengths)
        layout = replace(layout, lengths=halved, width=(layout.width + 1) // 2, layers=1)
    return {
        "built with": modules.Blueprint(Layers, layout, 2 * layout.hidden),
        "source": layout.ids(),
        "lengths": layout.length_tensor(),
    }


def build_and_encode(answer: Any, **inputs: Any) -> dict[str, Any]:
    returned = inputs["built with"].run(answer, inputs["source"], inputs["lengths"])
    seen = modules.result_and_state(returned, "forward", "outputs")
    if isinstance(seen["outputs"], PackedSequence):
        raise Unusable("Your outputs are a PackedSequence, not a tensor.")
    return seen


def join_directions(state: Tensor) -> Tensor:
    """`(2L, B, H/2)` to `(L, B, H)`."""
    return torch.stack([torch.cat(list(layer), dim=1) for layer in state.split(2)])


class SlowEncoder(Layers):
    def forward(self, source: Tensor, lengths: Tensor) -> tuple[Tensor, State]:
        rows, states = [], []
        for ids, length in zip(source, lengths.tolist(), strict=True):
            outputs, state = self.lstm(self.embedding(ids[None, :length]))
            rows.append(F.pad(outputs, (0, 0, 0, len(ids) - length)))
            states.append(state)
        h, c = modules.join_rows(states)
        return torch.cat(rows), (join_directions(h), join_directions(c))


class Batched(Layers):
    def forward(self, source: Tensor, lengths: Tensor) -> tuple[Tensor, list[Tensor]]:
        vectors = self.embedding(source)
        packed = pack_padded_sequence(vectors, lengths, batch_first=True, enforce_sorted=False)
        outputs, state = self.lstm(packed)
        outputs, _ = pad_packed_sequence(outputs, batch_first=True, total_length=source.size(1))
        return outputs, [join_directions(part) for part in state]


NEVER_PACKED = ("vectors, lengths", "vectors, [source.size(1)] * len(source)")
ZEROED = ("outputs, [", "outputs * (torch.arange(source.size(1)) < lengths[:, None])[..., None], [")
SORTED = ("vectors, lengths", "vectors[order := lengths.argsort(descending=True)], lengths[order]")

encoder = Exercise(
    "Encoder",
    case=padded_source,
    layouts=modules.MODEL_LAYOUTS,
    extremes=True,
    probe=build_and_encode,
    axes={"source": "B S", "result['outputs']": "B S H", "result['h']": "L B H"}
    | {"result['c']": "L B H"},
    no_loop=True,
    reference=SlowEncoder,
    mistakes=(
        catalogue.RNN_RUN_OVER_PADDING.by(
            altered(Batched, *NEVER_PACKED), altered(Batched, *NEVER_PACKED, *ZEROED)
        ),
        catalogue.TOTAL_LENGTH_MISSING.by(altered(Batched, ", total_length=source.size(1)", "")),
        catalogue.PAD_OUTPUT_TIME_MAJOR.by(
            altered(Batched, "outputs, batch_first=True", "outputs"),
            altered(Batched, ", batch_first=True, total_length=source.size(1)", ""),
        ),
        catalogue.PACKED_AS_TIME_MAJOR.by(
            altered(Batched, "lengths, batch_first=True", "lengths"),
            altered(Batched, "True, enforce", "False, enforce", "True, total", "False, total"),
        ),
        general_mistakes.PACKED_USED_AS_TENSOR.by(error=r"^Your outputs are a PackedSequence"),
        Mistake(
            "directions-paired-wrongly",
            "your state does not have a slice for each layer, with its two directions joined.",
            "The LSTM's slices go layer 0 forward, layer 0 backward, layer 1 forward, and so on. "
            "The decoder reads one way and needs every layer. Which function above pairs them?",
            (
                altered(Batched, "join_directions(part)", "part"),
                altered(Batched, "join_directions(part)", "torch.cat(part.chunk(2), dim=2)"),
                altered(Batched, "(part)", "(part[-2:])"),
                altered(Batched, "(part)", "(part[:2])"),
            ),
        ),
        catalogue.H_N_VIEWED_WITHOUT_TRANSPOSE.by(
            altered(Batched, "join_directions(part)", "part.view(len(part) // 2, len(source), -1)")
        ),
        catalogue.ORDER_NOT_RESTORED.by(
            altered(Batched, *SORTED),
            altered(Batched, *SORTED, "return outputs", "return outputs[order.argsort()]"),
            ask="The state has rows too, on axis 1.",
        ),
        catalogue.PAD_ID_ASSUMED_ZERO.by(
            altered(Batched, "vectors, lengths", "vectors, (source != 0).sum(1)"),
            ask="For packing, you are given the true lengths.",
        ),
        Mistake(
            "hidden-size-not-halved",
            "your LSTM's hidden size is not half of `hidden_size`, as an int.",
            "The two directions are joined side by side, and must fill the decoder's H numbers "
            "between them. `/` gives a float even when it divides exactly.",
            error=r"^Your `lstm` has hidden_size|hidden_size should be of type int, got: float",
        ),
        modules.NO_PADDING_IDX,
        modules.NOT_A_PAIR,
    ),
    hints=(
        "`__init__` makes two parts. `forward` has five steps: embed, pack, run, unpack, join.",
        "The lengths are in no order, and the outputs must be as wide as `source`. Packing and "
        "unpacking each have an argument for one of these, and both need to know the layout. "
        "Pack with `lengths.cpu()`.",
        "The LSTM returns the packed outputs and `(h, c)`. Unpack the first, and pass `h` and `c` "
        "through `join_directions`, one at a time.",
    ),
)
