"""teacher_forced_loss: feed the true tokens, and score each step against the next one."""

from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from grader.checking.exercise import Answer, Exercise, Inputs, Mistake
from grader.checking.layouts import ONE_TOKEN, Layout
from grader.exercises.lesson_09_seq2seq.ids import special_ids
from grader.exercises.lesson_09_seq2seq.joined import Joined, word_pairs, working_parts
from grader.exercises.lesson_09_seq2seq.modules import MODEL_LAYOUTS

WHOLE, HEAD, TAIL = slice(None), slice(None, -1), slice(1, None)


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


def each_loss(logits: Tensor, wanted: Tensor, pad_id: int = -100) -> Tensor:
    """`(B, T)`, with zeros at the padding."""
    return F.cross_entropy(logits.transpose(1, 2), wanted, ignore_index=pad_id, reduction="none")


def mean_loss(logits: Tensor, wanted: Tensor, pad_id: int = -100) -> Tensor:
    return each_loss(logits, wanted, pad_id).sum() / (wanted != pad_id).sum()


def scored(
    model: Joined,
    source: Tensor,
    source_lengths: Tensor,
    target: Tensor,
    pad_id: int,
    *,
    fed: slice = HEAD,
    wanted: slice = TAIL,
    score: Answer = mean_loss,
) -> Tensor:
    """Each option is one thing to get wrong."""
    return score(model(source, source_lengths, target[:, fed]), target[:, wanted], pad_id)


def scored_by(score: Answer) -> Answer:
    return partial(scored, score=score)


def masked_like_source(
    model: Joined, source: Tensor, source_lengths: Tensor, target: Tensor, pad_id: int
) -> Tensor:
    losses = each_loss(model(source, source_lengths, target[:, HEAD]), target[:, TAIL])
    return losses[torch.arange(losses.size(1)) < source_lengths[:, None]].mean()


def cut_by_rows(
    model: Joined, source: Tensor, source_lengths: Tensor, target: Tensor, pad_id: int
) -> Tensor:
    return mean_loss(model(source, source_lengths, target[HEAD]), target[TAIL], pad_id)


def without_eos(logits: Tensor, wanted: Tensor, pad_id: int) -> Tensor:
    last = (wanted != pad_id).sum(1, keepdim=True) - 1
    return mean_loss(logits, wanted.scatter(1, last, pad_id), pad_id)


teacher_forced_loss = Exercise(
    "teacher_forced_loss",
    case=model_and_batch,
    layouts=MODEL_LAYOUTS,
    extra_cases=(
        # V is 7 here, and so is T, so that classes on the wrong axis raise no error.
        lambda: model_and_batch(Layout((2, 6), width=6, hidden=2, classes=3, pad_id=1)),
        confidently_wrong,
    ),
    reference=loss_one_by_one,
    axes={"source": "B S", "target": "B T"},
    extremes=True,
    mistakes=(
        Mistake(
            "targets-not-shifted",
            "you score each step against the token that it was just fed.",
            "A model can do that by copying, and learns nothing about what comes next. When it is "
            "fed SOS, which token should it give?",
            tuple(partial(scored, fed=part, wanted=part) for part in (WHOLE, HEAD, TAIL)),
        ),
        Mistake(
            "shifted-the-wrong-way",
            "you score each step against the token before the one it was fed.",
            "Have the two slices changed places? Which of them should begin with SOS?",
            partial(scored, fed=TAIL, wanted=HEAD),
        ),
        Mistake(
            "cut-rows-not-columns",
            "the tokens that you feed have one row fewer than the target, and all its columns.",
            "This happens with a single slice, which acts on axis 0, the batch. Which axis counts "
            "the steps?",
            cut_by_rows,
        ),
        Mistake(
            "one-side-not-cut",
            "your logits and the tokens that you score them against do not fit in shape.",
            "There must be one target for each position of the logits. The last column is never "
            "fed, and the first is never predicted: did you cut both? If so, print the two shapes "
            "that reach the loss.",
            (partial(scored, fed=WHOLE), partial(scored, wanted=WHOLE)),
            error=r"Expected input batch_size \(\d+\) to match target batch_size",
        ),
        Mistake(
            "padding-counted-in-loss",
            "the padding counts towards your loss.",
            "This happens when nothing leaves it out, or when a mask is applied after the mean "
            "was taken. Which argument of `cross_entropy` skips an id?",
            scored_by(lambda logits, wanted, pad_id: mean_loss(logits, wanted)),
        ),
        Mistake(
            "pad-id-assumed-zero",
            "you skipped the id 0, whatever `pad_id` is.",
            "In other vocabularies 0 is a real token. Where does your code use `pad_id`?",
            scored_by(lambda logits, wanted, pad_id: mean_loss(logits, wanted, 0)),
        ),
        Mistake(
            "source-lengths-for-target",
            "you masked the target with the source's lengths.",
            "A word and its pronunciation are not equally long. Only the target can say where its "
            "own padding is.",
            masked_like_source,
        ),
        Mistake(
            "eos-not-scored",
            "you left EOS out of the loss.",
            "It is a real target: scoring it is how the model learns to stop.",
            scored_by(without_eos),
        ),
        Mistake(
            "loss-divided-by-all-positions",
            "you left the padding out of the sum, but not out of the count.",
            "More padding then makes the loss smaller. How many tokens did you really score?",
            scored_by(lambda *batch: each_loss(*batch).mean()),
        ),
        Mistake(
            "sos-counted",
            "you divide by a count that is too large by one for each row.",
            "Does it include SOS, which is fed and never scored? In which slice of the target "
            "should you count?",
            scored_by(lambda x, y, pad: each_loss(x, y, pad).sum() / ((y != pad).sum() + len(y))),
        ),
        Mistake(
            "not-a-mean-over-tokens",
            "your loss is not the mean over all the real tokens.",
            "Each real token of the batch counts once, whichever word it is in. What do you "
            "divide their total by?",
            (
                scored_by(lambda *batch: each_loss(*batch).sum()),
                scored_by(lambda *batch: each_loss(*batch).sum(1).mean()),
                scored_by(
                    lambda x, y, pad: (each_loss(x, y, pad).sum(1) / (y != pad).sum(1)).mean()
                ),
            ),
        ),
        Mistake(
            "class-dim-last",
            "you gave `cross_entropy` logits with the classes last.",
            "With three axes it looks for them on axis 1. Move them there, or flatten.",
            scored_by(lambda x, y, pad_id: F.cross_entropy(x, y, ignore_index=pad_id)),
        ),
        Mistake(
            "view-instead-of-permute",
            "the class axis has moved, but the values stayed in their old order.",
            "The shape is right, but each position gets other positions' scores. This happens "
            "with `view` or `reshape`. Which method moves an axis with its values?",
            scored_by(lambda x, y, pad: mean_loss(x.reshape(len(x), x.size(2), -1).mT, y, pad)),
        ),
        Mistake(
            "softmax-before-cross-entropy",
            "your loss takes the softmax twice.",
            "`cross_entropy` applies one itself, so it needs the raw logits. What did you give it?",
            scored_by(lambda logits, wanted, pad_id: mean_loss(logits.softmax(2), wanted, pad_id)),
        ),
        Mistake(
            "log-of-softmax",
            "your loss is infinite when the model is very sure of a wrong token.",
            "This happens when the softmax and the log are taken one after the other: a tiny "
            "probability rounds to 0 in between. Which functions do both in one step?",
            scored_by(lambda x, y, pad: F.nll_loss(x.softmax(2).log().mT, y, ignore_index=pad)),
        ),
    ),
    hints=(
        "You need two slices of `target`, each one column narrower than it. Look at the picture.",
        "The model is fed everything but the last column, and is scored on everything but the "
        "first.",
        "`F.cross_entropy` wants the classes on axis 1, and has an argument for an id to skip.",
    ),
)
