"""What lesson 09 says, and its notebook does not show."""

import math
from types import SimpleNamespace

import pytest
import torch
import torch.nn.functional as F
from torch import nn

from grader.data.pronunciations import LETTERS, PHONEMES, load_pronunciations
from grader.data.vocabulary import EOS, PAD, SOS
from grader.exercises import tasks_of
from grader.exercises.lesson_09_seq2seq.greedy_decode import greedy_one_by_one
from grader.exercises.lesson_09_seq2seq.teacher_forced_loss import loss_one_by_one
from grader.training import make_batch, train, word_batches
from tests.lesson_code import solution_of, starter_namespace

LESSON = "09_seq2seq"


@pytest.fixture
def lesson():
    """The notebook's names, with its solutions filled in, and the three words as a batch."""
    solved = {name: solution_of(LESSON, task) for name, task in tasks_of(LESSON).items()}
    names = SimpleNamespace(**{**starter_namespace(LESSON), **solved})
    names.batch = make_batch(list(zip(names.words, names.sounds, strict=True)))
    torch.manual_seed(0)
    return names


def small_model(lesson, hidden=16, layers=2, **decoder):
    sizes = {"embedding_size": 32, "hidden_size": hidden, "num_layers": layers, "pad_id": PAD}
    encoder = lesson.Encoder(len(LETTERS), **sizes)
    return lesson.Seq2Seq(encoder, lesson.Decoder(len(PHONEMES), **sizes | decoder))


def test_the_three_words_sound_as_the_dictionary_says(lesson):
    training, held_out = load_pronunciations()
    for word, sounds in zip(lesson.words, lesson.sounds, strict=True):
        assert tuple(sounds) in (training.get(word) or held_out[word])
    assert training["sing"][0][-1] == "NG"


def test_an_even_guess_costs_what_the_lesson_says():
    assert round(math.log(len(PHONEMES)), 2) == 3.74


def test_a_view_of_the_state_gives_dog_a_number_of_ox(lesson):
    assert lesson.numbered.view(2, 3, 2)[0, 0].tolist() == [0, 1]
    assert lesson.numbered[0, 1].item() == 1


def test_the_shape_of_the_quizzed_hand_over(lesson):
    _, (h, _) = nn.LSTM(2, 64, 3, bidirectional=True)(torch.zeros(1, 5, 2))
    assert (h.shape, lesson.join_directions(h).shape) == ((6, 5, 64), (3, 5, 128))


def test_the_shapes_of_the_quizzed_translator(lesson):
    with torch.no_grad():
        sizes = (256, 512, 2, PAD)
        model = lesson.Seq2Seq(lesson.Encoder(1000, *sizes), lesson.Decoder(1200, *sizes))
        fed = []
        model.decoder.lstm.register_forward_pre_hook(lambda _, inputs: fed.append(inputs[0].shape))
        outputs, state = model.encoder(torch.ones(8, 15).long(), torch.ones(8).long())
        logits, _ = model.step(torch.full((8,), SOS), state)
    assert (outputs.shape, state[0].shape) == ((8, 15, 512), (2, 8, 512))
    assert (fed, logits.shape) == ([(1, 8, 256)], (8, 1200))


def test_the_halves_may_differ_in_embedding_but_not_in_hidden_size_or_layers(lesson):
    assert small_model(lesson, embedding_size=5)(*lesson.batch).shape == (3, 7, 42)
    for sizes in ({"hidden_size": 12}, {"num_layers": 1}):
        with pytest.raises(RuntimeError, match="Expected hidden"):
            small_model(lesson, **sizes)(*lesson.batch)


def test_padding_spoils_the_decoders_last_state_and_no_real_output(lesson):
    decoder, dog = small_model(lesson).decoder, lesson.batch.target[:1]
    padded, (padded_h, _) = decoder(dog, None)
    alone, (alone_h, _) = decoder(dog[:, :5], None)
    torch.testing.assert_close(padded[:, :5], alone)
    assert not torch.allclose(padded_h, alone_h, atol=1e-3)


def test_the_second_quarter_of_the_bias_decides_how_much_of_c_is_kept():
    lstm = nn.LSTM(1, 1)
    kept = []
    with torch.no_grad():
        for weight in lstm.parameters():
            weight.zero_()
        for _ in range(2):
            _, (_, c) = lstm(torch.zeros(1, 1), (torch.zeros(1, 1), torch.ones(1, 1)))
            kept.append(c.item())
            lstm.bias_hh_l0.chunk(4)[1].add_(1.0)
    assert kept == pytest.approx([0.5, 1 / (1 + math.exp(-1))])


def test_a_decoder_trained_without_the_shift_writes_sos_for_ever(lesson):
    def unshifted(model, source, lengths, target):
        return F.cross_entropy(model(source, lengths, target).mT, target, ignore_index=PAD)

    model = small_model(lesson, hidden=64, layers=1)
    batches = word_batches(load_pronunciations()[1], 32)
    assert train(model, unshifted, batches, steps=80, lr=0.03)[-1] < 0.1
    assert lesson.greedy_decode(model.cpu(), *lesson.batch[:2]).eq(SOS).all()


def test_the_lessons_model_learns_and_gives_the_same_loss_and_words_batched_and_alone(lesson):
    model, (source, lengths, target) = small_model(lesson), lesson.batch
    torch.testing.assert_close(
        lesson.teacher_forced_loss(model, *lesson.batch), loss_one_by_one(model, *lesson.batch, PAD)
    )
    train(model, lesson.teacher_forced_loss, [lesson.batch], steps=80, lr=0.05)
    decoded = lesson.greedy_decode(model.cpu(), F.pad(source, (0, 3), value=7), lengths)
    assert decoded.tolist() == target[:, 1:].tolist()
    assert decoded.tolist() == greedy_one_by_one(model, source, lengths, 30, SOS, EOS, PAD).tolist()
