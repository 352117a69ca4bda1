"""The character LSTM, judged at weights of the check's own."""

import random
from dataclasses import replace
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from grader.checking.exercise import Answer, Exercise, Inputs, Mistake, Unusable
from grader.checking.layouts import LAYOUTS, Layout
from grader.checking.weights import set_weights, weight_gradients
from grader.exercises.lesson_02_padding import is_real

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
    """The reference, and the layers of every known mistake."""

    def __init__(self, num_ids: int, embedding_dim: int, hidden_size: int, dropout: float) -> None:
        super().__init__()
        self.embedding = nn.Embedding(num_ids, embedding_dim, padding_idx=num_ids - 1)
        self.lstm = nn.LSTM(embedding_dim, hidden_size)
        self.dropout = nn.Dropout(dropout)
        self.output = nn.Linear(hidden_size, num_ids - 1)

    def forward(self, x: Tensor, lengths: Tensor) -> Tensor:
        rows = []
        for row, length in zip(x, lengths.tolist(), strict=True):
            logits = self.head(self.lstm(self.embedding(row[:length]))[0])
            rows.append(F.pad(logits, (0, 0, 0, len(row) - length)))
        return torch.stack(rows)

    def head(self, states: Tensor) -> Tensor:
        return self.output(self.dropout(states))

    def states(self, x: Tensor) -> Tensor:
        """Time-major. A one-way LSTM needs no packing to be right at the real steps."""
        return self.lstm(self.embedding(x.T))[0]

    def unpacked(self, x: Tensor, lengths: Tensor, **options: Any) -> Tensor:
        packed = pack_padded_sequence(self.embedding(x), lengths, True, enforce_sorted=False)
        return self.head(pad_packed_sequence(self.lstm(packed)[0], **options)[0])


class _WithForward(NameByName):
    def __init__(self, forward: Answer, *sizes: Any) -> None:
        super().__init__(*sizes)
        self.run = forward

    def forward(self, x: Tensor, lengths: Tensor) -> Tensor:
        return self.run(self, x, lengths)


def models(*forwards: Answer) -> tuple[Answer, ...]:
    """A class with the right layers for each `forward(model, x, lengths)`."""
    return tuple(partial(_WithForward, forward) for forward in forwards)


def _logits(model: NameByName, x: Tensor) -> Tensor:
    return model.head(model.states(x)).transpose(0, 1)


def _in_sorted_order(model: NameByName, x: Tensor, lengths: Tensor) -> Tensor:
    order = lengths.argsort(descending=True, stable=True)
    return model.unpacked(x[order], lengths[order], batch_first=True, total_length=x.size(1))


name_model = Exercise(
    "NameModel",
    case=sizes_and_batch,
    extremes=True,
    reference=NameByName,
    probe=logits_and_gradients,
    layouts=(*LAYOUTS[:3], *LAYOUTS[4:6]),
    gradients=False,
    axes={
        "x": "B T",
        "result['logits']": "B T V",
        "result['logits in training, dropout=1']": "B T V",
    },
    mistakes=(
        Mistake(
            "pad-has-a-logit",
            "your output layer has a logit for PAD.",
            "Then PAD can be sampled in the middle of a name. How many classes are left?",
            error=r"^`output` gives (\d+) logits for \1 ids",
        ),
        Mistake(
            "wrong-number-of-classes",
            "your output layer does not have one logit for each id but PAD.",
            "Every letter needs one, and so does EOS. `nn.Linear` takes the size that goes in, and "
            "then the size that comes out.",
            error=r"^`output` gives",
        ),
        Mistake(
            "embedding-table-too-small",
            "your embedding does not have a row for each id.",
            "PAD is never predicted, but it is still read, and `num_ids` already counts it.",
            error=r"^`embedding` has too few rows",
        ),
        Mistake(
            "special-ids-counted-twice",
            "your embedding has more rows than there are ids.",
            "`num_ids` already counts EOS and PAD.",
            error=r"^`embedding` has too many rows",
        ),
        Mistake(
            "pad-id-outside-table",
            "your `padding_idx` is not a row of your embedding.",
            "The table needs `num_ids` rows, numbered from 0, and PAD is the last. It is 27 only "
            "for the dinosaurs.",
            error=r"Padding_idx must be within num_embeddings",
        ),
        Mistake(
            "padding-idx-not-set",
            "your embedding is not told which row is padding.",
            "That row then starts random, and the lesson's loss reads the pad id from there too.",
            error=r"^`padding_idx` is None",
        ),
        Mistake(
            "pad-id-assumed-zero",
            "your `padding_idx` is 0.",
            "Here 0 is a letter, whose vector would never learn. Which id is the last?",
            error=r"^`padding_idx` is 0,",
        ),
        Mistake(
            "reads-the-future",
            "your LSTM also reads backwards.",
            "Each target is the next input, so the backward direction has already seen the answer.",
            error=r"^`lstm` is bidirectional",
        ),
        Mistake(
            "dropout-rate-ignored",
            "your dropout layer does not use the rate that was passed in.",
            "Left to itself, `nn.Dropout` takes 0.5. Which argument of `__init__` holds the rate?",
            error=r"^`dropout` has the rate",
        ),
        Mistake(
            "layer-missing",
            "one of the four layers is missing, has another name, or is of another kind.",
            "The check finds each by the attribute name in the statement.",
            error=r"^Your model needs an attribute",
        ),
        Mistake(
            "lstm-batch-first-missing",
            "your LSTM reads down the batch, from one name to the next.",
            "By default it takes axis 0 for time. Which argument tells it otherwise?",
            models(lambda m, x, n: m.head(m.states(x.T))),
        ),
        Mistake(
            "total-length-missing",
            "your logits stop at the longest length.",
            "The targets are T wide, so the logits must be. Which argument of unpacking sets that?",
            models(lambda m, x, n: m.unpacked(x, n, batch_first=True)),
        ),
        Mistake(
            "pad-output-time-major",
            "your logits are time-major, `(T, B, V)`.",
            "Unpacking does not remember the layout that you packed from. Do you tell it again?",
            models(
                lambda m, x, n: m.unpacked(x, n, total_length=x.size(1)),
                lambda m, x, n: m.unpacked(x, n),
            ),
        ),
        Mistake(
            "view-instead-of-permute",
            "you reshaped time-major states to batch-first, so the names are mixed.",
            "It is the reshape bug of lesson 05. Which operation swaps two axes?",
            models(
                lambda m, x, n: m.head(m.states(x)).reshape(*x.shape, -1),
                lambda m, x, n: m.unpacked(x, n, total_length=x.size(1)).reshape(*x.shape, -1),
            ),
        ),
        Mistake(
            "order-not-restored",
            "your rows come out sorted by length.",
            "They no longer match their targets. Packing can sort and unsort for you.",
            models(_in_sorted_order),
        ),
        Mistake(
            "last-step-only",
            "your logits are `(B, V)`, with no time axis.",
            "This happens when only each name's last state is scored. A language model predicts "
            "at every step. Which of the LSTM's results has them all?",
            models(lambda m, x, n: _logits(m, x)[:, -1]),
        ),
        Mistake(
            "softmax-before-cross-entropy",
            "your model ends in a softmax.",
            "The loss and the temperature both start from raw logits.",
            models(
                lambda m, x, n: _logits(m, x).softmax(2),
                lambda m, x, n: _logits(m, x).log_softmax(2),
            ),
        ),
        Mistake(
            "dropout-misplaced",
            "dropout does not act on the LSTM's outputs.",
            "It belongs between `lstm` and `output`, with the rate that was passed in. "
            "Does `forward` call it there, and keep the result?",
            models(
                lambda m, x, n: m.output(m.states(x)).transpose(0, 1),
                lambda m, x, n: m.dropout(m.output(m.states(x))).transpose(0, 1),
                lambda m, x, n: m.output(m.lstm(m.dropout(m.embedding(x.T)))[0]).transpose(0, 1),
            ),
        ),
        Mistake(
            "dropout-always-on",
            "in eval mode your logits are only the bias, as if every state were dropped.",
            "The check uses a rate of 1, so this happens when dropout stays on. `F.dropout`, and "
            "a layer made inside `forward`, do not hear about `.eval()`. Which one does?",
            models(lambda m, x, n: m.head(F.dropout(m.states(x), 1.0)).transpose(0, 1)),
        ),
    ),
    hints=(
        "Follow the picture: each arrow is one line of `forward`.",
        "PAD's id and the number of classes are the same number, one less than `num_ids`.",
        "Pack with lengths on the CPU and rows in any order. Unpack batch-first, to the width of "
        "`x`.",
    ),
)
