"""Batches of words, the training loop, and running a model on words."""

from collections import Counter
from itertools import islice, pairwise

import pytest
import torch
from torch import nn

from grader.data.pronunciations import LETTERS, PHONEMES, WordError
from grader.data.vocabulary import EOS, PAD, SOS
from grader.training import evaluate, make_batch, pronounce, train, transcribe, word_batches

LEXICON = {
    "dog": [("D", "AO", "G")],
    "ox": [("AA", "K", "S")],
    "lynx": [("L", "IH", "NG", "K", "S")],
    "read": [("R", "EH", "D"), ("R", "IY", "D")],
    "a": [("AH",)],
}


def pairs_in(batch):
    rows = zip(batch.source, batch.target, strict=True)
    return [("".join(LETTERS.decode(s)), tuple(PHONEMES.decode(t))) for s, t in rows]


def look_up(model, source, lengths):
    """A decoder that knows LEXICON, and goes on writing after EOS."""
    words = ["".join(LETTERS.decode(row[:n])) for row, n in zip(source, lengths, strict=True)]
    return [[*PHONEMES.encode(LEXICON[word][0]), EOS, 7] for word in words]


def one_weight():
    model = nn.Linear(1, 1, bias=False)
    nn.init.zeros_(model.weight)
    return model


def squared_error(model, x, y):
    return (model(x) - y).square().mean()


BATCH = (torch.ones(2, 1), torch.full((2, 1), 2.0))


def test_a_batch_frames_each_target_before_padding_it():
    source, lengths, target = make_batch([("ox", ("AA", "K", "S")), ("a", ("AH",))])
    assert source.tolist() == [LETTERS.encode("ox"), [*LETTERS.encode("a"), PAD]]
    assert lengths.tolist() == [2, 1]
    assert target.tolist() == [
        [SOS, *PHONEMES.encode(["AA", "K", "S"]), EOS],
        [SOS, *PHONEMES.encode(["AH"]), EOS, PAD, PAD],
    ]


def test_each_epoch_holds_every_pronunciation_once():
    batches = word_batches(LEXICON, 4)
    wanted = Counter((word, option) for word, listed in LEXICON.items() for option in listed)
    for _ in range(3):
        assert Counter(pair for batch in islice(batches, 2) for pair in pairs_in(batch)) == wanted


def test_batches_group_similar_lengths_in_an_order_that_the_seed_fixes():
    lexicon = {letter * n: [("AH",)] for letter in "abcd" for n in range(1, 9)}

    def epoch(seed):
        return list(islice(word_batches(lexicon, 4, seed), 8))

    assert all(PAD not in batch.source for batch in epoch(0))
    widths = [batch.source.size(1) for batch in epoch(0)]
    assert widths != sorted(widths)
    first, again, other = ([pairs_in(batch) for batch in epoch(seed)] for seed in (0, 0, 1))
    assert first == again != other


@pytest.mark.parametrize(
    ("lexicon", "size", "message"), [({}, 2, "no words"), (LEXICON, -1, "at least 1, not -1")]
)
def test_impossible_batches_are_refused(lexicon, size, message):
    with pytest.raises(ValueError, match=message):
        next(word_batches(lexicon, size))


def test_training_fits_the_data_and_reports_on_stdout_alone(capsys):
    model = one_weight()
    losses = train(model, squared_error, [BATCH], steps=80, lr=0.2, weight_decay=0)
    assert (len(losses), losses[0]) == (80, 4.0)
    assert model.weight.item() == pytest.approx(2, abs=0.05)
    printed = capsys.readouterr()
    assert "step 80/80" in printed.out
    assert printed.out.endswith("\n")
    assert not printed.err


def test_training_repeats_its_batches_in_train_mode_and_ends_in_eval_mode():
    seen = []

    def loss_fn(model, label):
        seen.append((label, model.training))
        return model.weight.sum()

    model = one_weight().eval()
    train(model, loss_fn, [("a",), ("b",)], steps=5, lr=0.1)
    assert seen == [(label, True) for label in "ababa"]
    assert not model.training


def test_the_learning_rate_climbs_for_a_tenth_of_the_steps_and_then_falls():
    # With a constant gradient, each of Adam's steps is as long as the learning rate.
    losses = train(one_weight(), lambda m: m.weight.sum(), [()], steps=40, lr=0.1, weight_decay=0)
    rates = [before - after for before, after in pairwise(losses)]
    assert rates[:4] == pytest.approx([0.025, 0.05, 0.075, 0.1], abs=1e-5)
    assert rates[4:] == pytest.approx([0.1 * left / 36 for left in range(36, 1, -1)], abs=1e-5)


def test_gradients_are_clipped():
    model = one_weight()
    train(model, lambda m: 1000 * m.weight.sum(), [()], steps=1, lr=0.1)
    assert model.weight.grad.item() == pytest.approx(1)


def test_a_nan_loss_stops_training_before_it_reaches_the_weights():
    model = one_weight()
    batches = [BATCH, (BATCH[0], BATCH[1] * torch.nan)]
    with pytest.raises(FloatingPointError, match="nan at step 2"):
        train(model, squared_error, batches, steps=5, lr=0.1)
    assert model.weight.isfinite().all()


@pytest.mark.parametrize(
    ("batches", "steps", "message"),
    [([], 1, "ran out"), (iter([BATCH]), 2, "ran out"), ([BATCH], 0, "at least 1")],
)
def test_training_that_cannot_finish_says_why(batches, steps, message):
    with pytest.raises(ValueError, match=message):
        train(one_weight(), squared_error, batches, steps=steps, lr=0.1)


@pytest.mark.parametrize("batch_size", [1, 2, 256])
def test_transcriptions_come_back_in_the_order_of_the_words(batch_size):
    said = transcribe(one_weight(), look_up, list(LEXICON), batch_size)
    assert said == [list(listed[0]) for listed in LEXICON.values()]


@pytest.mark.parametrize("was_training", [False, True])
def test_decoding_runs_in_eval_mode_without_gradients_and_restores_the_mode(was_training):
    seen = []

    def decode(model, source, lengths):
        seen.append((model.training, torch.is_grad_enabled()))
        raise KeyError

    model = one_weight().train(was_training)
    with pytest.raises(KeyError):
        transcribe(model, decode, ["dog"])
    assert seen == [(False, False)]
    assert model.training is was_training


def test_transcribing_refuses_what_it_would_get_wrong():
    with pytest.raises(ValueError, match="Is the batch on axis 0"):
        transcribe(one_weight(), lambda model, source, lengths: source.T, ["dog", "ox"])
    with pytest.raises(ValueError, match="at least 1"):
        transcribe(one_weight(), look_up, ["dog"], -1)
    with pytest.raises(WordError, match="no word"):
        transcribe(one_weight(), look_up, ["dog", ""])


def test_evaluation_scores_each_word_against_its_own_entry():
    assert evaluate(one_weight(), look_up, LEXICON) == (0, 0)
    changed = {**LEXICON, "dog": [("D", "AA", "G")]}
    assert evaluate(one_weight(), look_up, changed) == pytest.approx((1 / 15, 1 / 5))


@pytest.mark.parametrize(
    ("typed", "answer"),
    [
        (" Lynx ", "L IH NG K S"),
        ("", "There is no word to pronounce. Type one, such as 'padding'."),
        ("naïve", "The model knows only the letters a to z, and 'naïve' has 'ï'."),
    ],
)
def test_the_pronouncer_answers_in_plain_words(typed, answer):
    assert pronounce(one_weight(), look_up, typed) == answer


def test_the_pronouncer_says_so_when_the_model_writes_nothing():
    assert "without writing" in pronounce(one_weight(), lambda *_: torch.tensor([[EOS]]), "dog")
