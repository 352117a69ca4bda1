"""What lesson 16 says of convolutions, norms, CTC and wav2vec 2.0, and its signals."""

import math
from itertools import groupby, product
from string import ascii_lowercase

import pytest
import torch
import torch.nn.functional as F
from torch import nn

from grader import audit, pictures
from grader.base.course import SOLUTIONS
from grader.data.pronunciations import WordError
from grader.data.signals import CHANNELS, SAMPLE_RATE, recording, waveform
from grader.exercises import tasks_of
from grader.training import speech
from tests.lesson_code import cells_of, run_cell, starter_namespace

LESSON = "16_speech"
WORDS = ["dog", "ox", "lynx"]


@pytest.fixture(scope="module")
def solved():
    names = dict(starter_namespace(LESSON))
    for name, cell in cells_of(SOLUTIONS, LESSON).items():
        if name.endswith("-answer") or name == "listener-class":
            run_cell(cell["source"], names)
    return names


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def reference(name):
    return tasks_of(LESSON)[name].reference


def spelt_by(path):
    return tuple(symbol for symbol, _ in groupby(path) if symbol)


def test_the_counted_windows_are_those_of_a_real_convolution():
    for size, stride, edge in product(range(1, 6), range(1, 4), range(3)):
        lengths, conv = torch.arange(5, 11), nn.Conv1d(1, 1, size, stride, edge)
        measured = [conv(torch.ones(1, length)).size(1) for length in lengths]
        assert reference("conv_lengths")(lengths, size, stride, edge).tolist() == measured


def test_the_sliced_mask_is_right_for_a_full_row_and_too_long_for_a_short_one(solved):
    for width in range(5, 12):
        lengths = torch.arange(3, width + 1)
        sliced = (torch.arange(width) < lengths[:, None])[:, :-2:2].sum(1)
        extra = sliced - solved["conv_lengths"](lengths, 3, 2, 0)
        assert (extra[-1], extra[0]) == (0, 1)


def test_the_numbers_in_the_prose_on_refilled_padding(solved):
    assert solved["once"][1, 3:, 0].tolist() == [solved["ox_once"][0, 3, 0], 6, 1, 1]
    assert (solved["twice"][1, 3, 0], solved["ox_twice"][0, 3, 0]) == (30, 24)


@pytest.mark.parametrize("norm", [nn.InstanceNorm1d(3), nn.GroupNorm(3, 3), nn.BatchNorm1d(3)])
def test_these_norms_are_the_lessons_and_count_zeros(solved, norm):
    row = torch.randn(6, 3) + 2
    for signal in (row, F.pad(row, (0, 0, 0, 4))):
        assert torch.allclose(norm(signal.T[None])[0].T, solved["normalise"](signal), atol=1e-5)
    assert not torch.isclose(solved["normalise"](signal)[:6], solved["normalise"](row)).any()


def test_layer_norm_over_the_channels_needs_no_mask():
    rows = [torch.randn(length, 3) for length in (3, 2, 4)]
    assert audit(nn.LayerNorm(3), rows, call=lambda norm, padded, lengths: norm(padded))


@pytest.mark.parametrize("frames", [1, 2, 3, 4])
def test_the_loss_and_the_frames_needed_agree_with_a_list_of_every_path(frames):
    logits, chances = torch.randn(1, frames, 3), {}
    for path in product(range(3), repeat=frames):
        chance = logits[0].softmax(1)[range(frames), path].prod().item()
        chances[spelt_by(path)] = chances.get(spelt_by(path), 0) + chance
    for target in (t for size in (1, 2, 3) for t in product((1, 2), repeat=size)):
        ids, letters = torch.tensor([target]), torch.tensor([len(target)])
        assert (reference("frames_needed")(ids, letters) <= frames) == (target in chances)
        loss = reference("ctc_losses")(logits, torch.tensor([frames]), ids, letters, 0)
        assert loss.item() == pytest.approx(-math.log(chances.get(target, 1)), abs=1e-4)


def test_the_picture_has_every_path_for_ox(solved):
    paths = {path for path in product(range(3), repeat=3) if spelt_by(path) == (1, 2)}
    assert {tuple(map("-ox".index, path)) for path in solved["ox_paths"]} == paths


def test_the_table_of_ctc_arguments():
    logits = torch.randn(4, 2, 3, requires_grad=True)
    targets, letters = torch.tensor([[1, 2], [1, 0]]), torch.tensor([2, 1])
    given = logits.log_softmax(2), targets, [4, 3], letters.tolist()
    rows = F.ctc_loss(*given, reduction="none")
    assert torch.isclose(F.ctc_loss(*given), (rows / letters).mean())
    assert F.ctc_loss(logits + 5, *given[1:]) < 0
    (gradient,) = torch.autograd.grad(rows.sum(), logits)
    assert gradient[2, 1].any()
    assert not gradient[3, 1].any()


@pytest.mark.parametrize("zero_infinity", [False, True])
def test_only_zero_infinity_saves_the_gradient(zero_infinity):
    logits = torch.randn(2, 1, 3, requires_grad=True)
    loss = F.ctc_loss(
        logits.log_softmax(2), torch.tensor([[1, 1]]), [2], [2], 0, "sum", zero_infinity
    )
    loss.where(loss.isfinite(), 0).backward()
    assert (logits.grad == 0).all() if zero_infinity else logits.grad.isnan().any()


def test_the_model_and_its_loss_keep_the_rule(solved):
    model, batch = solved["Listener"](8).eval(), speech.sound_batch(WORDS)
    assert audit(model, [recording(word) for word in WORDS], gradients=True)
    total = sum(len(w) * solved["loss_per_letter"](model, *speech.sound_batch([w])) for w in WORDS)
    assert torch.isclose(solved["loss_per_letter"](model, *batch), total / len("".join(WORDS)))


def test_a_recording_repeats_and_leaves_the_random_state_alone():
    state = torch.get_rng_state()
    assert torch.equal(recording("lynx"), recording(" Lynx"))
    assert torch.equal(state, torch.get_rng_state())
    assert recording("lynx").shape == (len(waveform("lynx")) * 100 // SAMPLE_RATE, CHANNELS)


def test_each_letter_has_two_pitches_of_its_own():
    chords = {frozenset(recording(x)[-5:].sum(0).topk(2).indices.tolist()) for x in ascii_lowercase}
    assert len(chords) == 26


@pytest.mark.parametrize("word", ["", "two words", "café", 3])
def test_a_word_that_cannot_be_recorded_is_refused(word):
    with pytest.raises(WordError):
        speech.sound_batch([word])


def test_batches_hold_each_word_once():
    words = [*WORDS, "a", "coffee"]
    rows = (
        speech.spell(ids[:letters].tolist())
        for batch in speech.sound_batches(words, 2)
        for ids, letters in zip(batch.targets, batch.target_lengths, strict=True)
    )
    assert sorted(rows) == sorted(words)
    assert speech.letter_error_rate(["dg", "oxy"], ["dog", "ox"]) == 2 / 5


def test_a_spectrogram_tells_its_padding_and_keeps_names_as_text():
    picture = pictures.spectrograms(torch.zeros(1, 5, 2), lengths=[3], rows=["<b>"])
    assert "3 real frames and 2 of padding" in picture.text
    assert "<b>" not in picture.draw()


@pytest.mark.parametrize("norm", ["group", "layer"])
def test_a_mask_is_enough_only_for_wav2vec_that_normalises_each_frame(solved, norm):
    transformers = pytest.importorskip("transformers")
    config = transformers.Wav2Vec2Config(
        feat_extract_norm=norm,
        do_stable_layer_norm=norm == "layer",
        conv_dim=(4,) * 7,
        hidden_size=16,
        num_hidden_layers=1,
        num_attention_heads=2,
        intermediate_size=8,
        initializer_range=0.5,
    )
    model, waves = transformers.Wav2Vec2ForCTC(config).eval(), [waveform(w) for w in WORDS]
    assert audit(model, waves, call=solved["with_a_mask"]).ok == (norm == "layer")
    assert audit(model, waves, call=solved["convolutions_alone"])


def test_the_extractor_counts_the_padding_by_default():
    extractor = pytest.importorskip("transformers").Wav2Vec2FeatureExtractor()
    ox, lynx = waveform("ox").numpy(), waveform("lynx").numpy()
    alone, batched = (
        extractor(waves, sampling_rate=SAMPLE_RATE, padding=True).input_values[0][: len(ox)]
        for waves in ([ox], [ox, lynx])
    )
    assert abs(alone - batched).max() > 0.5
