"""The character LSTM, judged at weights of the check's own."""

import random
from dataclasses import replace
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_packed_sequence

from grader.checking.exercise import Answer, Exercise, Inputs, Mistake, Unusable, altered
from grader.checking.layouts import LAYOUTS, Layout
from grader.checking.weights import set_weights, weight_gradients
from grader.exercises import catalogue
from grader.exercises.shared.lstms import pack
from grader.exercises.shared.steps import is_real

_LAYERS = {"embedding": nn.Embedding, "lstm": nn.LSTM, "dropout": nn.Dropout, "output": nn.Linear}
# Dropout of 1 is not random: in training it must zero every state, and leave only the bias.
_DROPOUT = 1.0
# On the long case, gradients and a second pass would take most of a check's time.
_MOST_STEPS_WITH_GRADIENTS = 100


def sizes_and_batch(layout: Layout) -> Inputs:
    return {
        "num_ids": layout.classes + 1,
        "embedding_dim": layout.embedding,
        "hidden_size": layout.hidden,
        "x": replace(layout, pad_id=layout.classes).ids(),
        "lengths": layout.length_tensor(),
        "seed of the weights": random.randrange(1000),
    }


def _check_layers(model: Any, num_ids: int) -> None:
    for name, kind in _LAYERS.items():
        if not isinstance(getattr(model, name, None), kind):
            raise Unusable(f"Your model needs an attribute `{name}` that is an nn.{kind.__name__}.")
    if (rows := model.embedding.num_embeddings) != num_ids:
        amount = "few" if rows < num_ids else "many"
        raise Unusable(f"`embedding` has too {amount} rows: {rows} for {num_ids} ids.")
    if model.embedding.padding_idx != num_ids - 1:
        raise Unusable(f"`padding_idx` is {model.embedding.padding_idx}, and PAD is {num_ids - 1}.")
    if model.lstm.bidirectional:
        raise Unusable("`lstm` is bidirectional.")
    if model.lstm.num_layers != 1:
        raise Unusable(f"`lstm` has {model.lstm.num_layers} layers, and should have one.")
    if model.dropout.p != _DROPOUT:
        raise Unusable(f"`dropout` has the rate {model.dropout.p}, and {_DROPOUT} was asked for.")
    if model.output.out_features != num_ids - 1:
        raise Unusable(f"`output` gives {model.output.out_features} logits for {num_ids} ids.")


def _real_logits(model: nn.Module, x: Tensor, lengths: Tensor, classes: int) -> Tensor:
    logits = model(x, lengths)
    if not isinstance(logits, Tensor):
        raise Unusable(f"`forward` returned a {type(logits).__name__}, not a tensor of logits.")
    if logits.shape != (wanted := (*x.shape, classes)):
        raise Unusable(f"Your logits are {tuple(logits.shape)}, and (B, T, V) is {wanted}.")
    return logits.masked_fill(~is_real(logits, lengths), 0)


def logits_and_gradients(answer: Answer, **inputs: Any) -> dict[str, Any]:
    num_ids, embedding_dim, hidden_size, x, lengths, seed = inputs.values()
    model = set_weights(answer(num_ids, embedding_dim, hidden_size, _DROPOUT), seed)
    _check_layers(model, num_ids)
    if x.size(1) > _MOST_STEPS_WITH_GRADIENTS:
        with torch.no_grad():
            return {"logits": _real_logits(model.eval(), x, lengths, num_ids - 1)}
    logits = _real_logits(model.eval(), x, lengths, num_ids - 1)
    gradients = weight_gradients(logits.sin().sum(), model)
    with torch.no_grad():
        dropped = _real_logits(model.train(), x, lengths, num_ids - 1)
    return {"logits": logits, "gradients": gradients, "logits in training, dropout=1": dropped}


class NameByName(nn.Module):
    def __init__(self, num_ids: int, embedding_dim: int, hidden_size: int, dropout: float) -> None:
        super().__init__()
        self.embedding = nn.Embedding(num_ids, embedding_dim, padding_idx=num_ids - 1)
        self.lstm = nn.LSTM(embedding_dim, hidden_size)
        self.dropout = nn.Dropout(dropout)
        self.output = nn.Linear(hidden_size, num_ids - 1)

    def forward(self, x: Tensor, lengths: Tensor) -> Tensor:
        rows = []
        for row, length in zip(x, lengths.tolist(), strict=True):
            logits = self.output(self.dropout(self.lstm(self.embedding(row[:length]))[0]))
            rows.append(F.pad(logits, (0, 0, 0, len(row) - length)))
        return torch.stack(rows)


class Batched(NameByName):
    def forward(self, x: Tensor, lengths: Tensor) -> Tensor:
        packed, _ = self.lstm(pack(self.embedding(x), lengths))
        states, _ = pad_packed_sequence(packed, batch_first=True, total_length=x.size(1))
        logits = self.output(self.dropout(states))
        return logits


name_model = Exercise(
    "NameModel",
    case=sizes_and_batch,
    layouts=(*LAYOUTS[:3], *LAYOUTS[4:6]),
    extremes=True,
    axes={
        "x": "B T",
        "result['logits']": "B T V",
        "result['logits in training, dropout=1']": "B T V",
    },
    gradients=False,
    reference=NameByName,
    probe=logits_and_gradients,
    mistakes=(
        Mistake(
            "pad-has-a-logit",
            "your output layer has a logit for PAD.",
            "Then PAD can be sampled in the middle of a name. How many classes are left?",
            error=r"^`output` gives (\d+) logits for \1 ids",
        ),
        catalogue.EMBEDDING_TABLE_TOO_SMALL.by(error=r"^`embedding` has too few rows"),
        catalogue.PADDING_IDX_NOT_SET.by(error=r"^`padding_idx` is None"),
        catalogue.PAD_ID_ASSUMED_ZERO.by(
            error=r"^`padding_idx` is 0,", ask="Here it is the last id."
        ),
        Mistake(
            "reads-the-future",
            "your LSTM also reads backwards.",
            "Each target is the next input, so the backward direction has already seen the answer.",
            error=r"^`lstm` is bidirectional",
        ),
        catalogue.LSTM_BATCH_FIRST_MISSING.by(
            altered(Batched, "(states)", "(self.lstm(self.embedding(x))[0])")
        ),
        catalogue.TOTAL_LENGTH_MISSING.by(altered(Batched, ", total_length=x.size(1)", "")),
        catalogue.PAD_OUTPUT_TIME_MAJOR.by(
            altered(Batched, ", batch_first=True", ""),
            altered(Batched, ", batch_first=True, total_length=x.size(1)", ""),
        ),
        catalogue.VIEW_INSTEAD_OF_PERMUTE.by(
            altered(Batched, "(states)", "(self.lstm(self.embedding(x.T))[0].view(*x.shape, -1))"),
            altered(Batched, "=True", "=False", "(states)", "(states.view(*x.shape, -1))"),
        ),
        catalogue.ORDER_NOT_RESTORED.by(
            altered(Batched, "(states)", "(states[lengths.argsort(descending=True, stable=True)])")
        ),
        catalogue.LAST_STEP_ONLY.by(altered(Batched, "(states)", "(states[:, -1])")),
        catalogue.SOFTMAX_BEFORE_CROSS_ENTROPY.by(
            altered(Batched, "return logits", "return logits.softmax(2)"),
            altered(Batched, "return logits", "return logits.log_softmax(2)"),
        ),
        Mistake(
            "dropout-always-on",
            "in eval mode your logits are only the bias, as if every state were dropped.",
            "The check uses a rate of 1, so this happens when dropout stays on. `F.dropout`, and "
            "a layer made inside `forward`, do not hear about `.eval()`. Which one does?",
            altered(Batched, "self.dropout(states)", "F.dropout(states, self.dropout.p)"),
        ),
    ),
    hints=(
        "Follow the picture: each arrow is one line of `forward`.",
        "PAD's id and the number of classes are the same number, one less than `num_ids`.",
        "Pack with lengths on the CPU and rows in any order. Unpack batch-first, to the width of "
        "`x`.",
    ),
)
