"""Feed the true tokens, and score each step against the next one."""

import torch
import torch.nn.functional as F
from torch import Tensor

from grader.checking.exercise import Exercise, Inputs, Mistake, altered
from grader.checking.layouts import ONE_TOKEN, Layout
from grader.exercises import catalogue
from grader.exercises.lesson_09_seq2seq.common import special_ids
from grader.exercises.lesson_09_seq2seq.modules import MODEL_LAYOUTS
from grader.exercises.lesson_09_seq2seq.stand_ins import Joined, word_pairs, working_parts


def model_and_batch(layout: Layout) -> Inputs:
    return {"model": Joined(*working_parts(layout)), **word_pairs(layout), "pad_id": layout.pad_id}


def confidently_wrong() -> Inputs:
    """One token to say, and a model so sure of SOS that every other probability rounds to 0."""
    encoder, decoder = working_parts(ONE_TOKEN)
    decoder.bias[special_ids(ONE_TOKEN)["sos_id"]] = 200.0
    batch = word_pairs(ONE_TOKEN, longest_target=1)
    return {"model": Joined(encoder, decoder), **batch, "pad_id": ONE_TOKEN.pad_id}


def loss_one_by_one(
    model: Joined, source: Tensor, source_lengths: Tensor, target: Tensor, pad_id: int
) -> Tensor:
    losses = []
    for letters, length, padded in zip(source, source_lengths, target, strict=True):
        tokens = padded[padded != pad_id]
        logits = model(letters[None, :length], length[None], tokens[None, :-1])[0]
        losses.append(F.cross_entropy(logits, tokens[1:], reduction="none"))
    return torch.cat(losses).mean()


def batched(model: Joined, source: Tensor, lengths: Tensor, target: Tensor, pad_id: int) -> Tensor:
    logits, wanted = model(source, lengths, target[:, :-1]), target[:, 1:]
    real = wanted != pad_id
    losses = F.cross_entropy(logits.mT, wanted, reduction="none").where(real, 0)
    return losses.sum() / real.sum()


teacher_forced_loss = Exercise(
    "teacher_forced_loss",
    case=model_and_batch,
    layouts=MODEL_LAYOUTS,
    extra_cases=(
        # V is 7 here, and so is T, so that classes on the wrong axis raise no error.
        lambda: model_and_batch(Layout((2, 6), width=6, hidden=2, classes=3, pad_id=1)),
        confidently_wrong,
    ),
    extremes=True,
    axes={"source": "B S", "target": "B T"},
    reference=loss_one_by_one,
    mistakes=(
        catalogue.TARGETS_NOT_SHIFTED.by(
            altered(batched, "[:, :-1]", "", "[:, 1:]", ""),
            altered(batched, "[:, 1:]", "[:, :-1]"),
            altered(batched, "[:, :-1]", "[:, 1:]"),
        ),
        Mistake(
            "one-side-not-cut",
            "your logits and the tokens that you score them against do not fit in shape.",
            "The last column is never fed, and the first is never predicted: did you cut both? If "
            "so, print the two shapes that reach the loss.",
            (altered(batched, "[:, :-1]", ""), altered(batched, "[:, 1:]", "")),
            error=r"Expected input batch_size \(\d+\) to match target batch_size",
        ),
        catalogue.PADDING_COUNTED_IN_LOSS.by(altered(batched, "!= pad_id", "!= -100")),
        catalogue.PAD_ID_ASSUMED_ZERO.by(altered(batched, "!= pad_id", "!= 0")),
        Mistake(
            "source-lengths-for-target",
            "you masked the target with the source's lengths.",
            "A word and its pronunciation are not equally long. Where does each target end?",
            altered(batched, "wanted != pad_id", "torch.arange(wanted.size(1)) < lengths[:, None]"),
        ),
        Mistake(
            "eos-not-scored",
            "you left EOS out of the loss.",
            "It is a real target: scoring it is how the model learns to stop.",
            altered(batched, "wanted != pad_id", "F.pad(target[:, 2:] != pad_id, (0, 1))"),
        ),
        catalogue.LOSS_DIVIDED_BY_ALL_POSITIONS.by(altered(batched, "real.sum", "real.numel")),
        catalogue.TOTAL_DIVIDED_WRONGLY.by(
            altered(batched, "real.sum()", "len(target)"),
            altered(batched, "real.sum()", "(target != pad_id).sum()"),
            altered(batched, "/ real.sum()", ""),
            ask="SOS is fed and never scored, so it does not count.",
        ),
        catalogue.MEAN_OF_BATCH_MEANS.by(
            altered(batched, "losses.sum() / real.sum()", "(losses.sum(1) / real.sum(1)).mean()")
        ),
        catalogue.CLASS_DIM_LAST.by(altered(batched, ".mT", "")),
        catalogue.VIEW_INSTEAD_OF_PERMUTE.by(altered(batched, ".mT", ".reshape(logits.mT.shape)")),
        catalogue.SOFTMAX_BEFORE_CROSS_ENTROPY.by(altered(batched, ".mT", ".softmax(2).mT")),
        catalogue.LOG_AFTER_SOFTMAX.by(
            altered(batched, "cross_entropy(logits", "nll_loss(logits.softmax(2).log()")
        ),
    ),
    hints=(
        "You need two slices of `target`, each one column narrower than it. Look at the picture.",
        "The model is fed everything but the last column, and is scored on everything but the "
        "first.",
        "`F.cross_entropy` wants the classes on axis 1, and has an argument for an id to skip.",
    ),
)
