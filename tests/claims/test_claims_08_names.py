"""What lesson 08 says and its own outputs do not show, with the course's own answers."""

import random
from functools import partial
from types import SimpleNamespace

import pytest
import torch
import torch.nn.functional as F
from torch import nn

from grader.base.course import SOLUTIONS
from grader.checking.exercise import Exercise
from grader.data.names import load_names
from grader.data.pronunciations import load_pronunciations
from grader.exercises import tasks_of
from tests.lesson_code import cells_of, starter_namespace

LESSON = "08_names"


@pytest.fixture(scope="module")
def lesson():
    """The notebook's names, with every stub replaced by its solution."""
    names, cells = dict(starter_namespace(LESSON)), cells_of(SOLUTIONS, LESSON)
    for task in tasks_of(LESSON).values():
        if isinstance(task, Exercise):
            exec(cells[f"{task.id}-answer"]["source"], names)
    # Run again, so that its functions call the solutions, but with nothing ready to train.
    names["grader"] = SimpleNamespace(ready=lambda *_, **__: False)
    exec(cells["invent-code"]["source"], names)
    return SimpleNamespace(**names)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def items_of(lesson, names, vocabulary):
    dataset = lesson.NameDataset(names, vocabulary)
    return [dataset[index] for index in range(len(dataset))]


def fit(model, x, y, lengths, steps=60):
    """Plain gradient descent, which is enough for a batch this small. Returns the last loss."""
    for _ in range(steps):
        loss = F.cross_entropy(model(x, lengths).mT, y, ignore_index=27)
        gradients = torch.autograd.grad(loss, list(model.parameters()))
        with torch.no_grad():
            for weight, gradient in zip(model.parameters(), gradients, strict=True):
                weight -= 2 * gradient
    return loss.item()


@pytest.fixture
def batch(lesson):
    return lesson.collate_names(items_of(lesson, lesson.dinosaurs[::83], lesson.vocabulary), 27)


@pytest.mark.parametrize("extra_padding", [0, 5])
def test_logits_loss_and_gradients_are_the_same_batched_and_alone(lesson, extra_padding):
    model = lesson.NameModel(28, 8, 16, 0.5).double().eval()
    items = items_of(lesson, lesson.dinosaurs[::83], lesson.vocabulary)
    x, y, lengths = lesson.collate_names(items, 27)
    x, y = (F.pad(ids, (0, extra_padding), value=27) for ids in (x, y))
    assert len(set(lengths.tolist())) > 3

    logits, loss = model(x, lengths), lesson.name_loss(model, x, y, lengths)
    total = 0
    for row, (inputs, targets, length) in enumerate(items):
        alone = model(inputs[None], torch.tensor([length]))[0]
        assert torch.allclose(logits[row, :length], alone, atol=1e-12)
        total = total + F.cross_entropy(alone, targets, reduction="sum") / lengths.sum()
    assert loss.item() == pytest.approx(total.item(), abs=1e-12)
    batched, summed = (torch.autograd.grad(of, list(model.parameters())) for of in (loss, total))
    for one, other in zip(batched, summed, strict=True):
        assert one.any()
        assert torch.allclose(one, other, atol=1e-12)


def test_the_lessons_own_comparison_fails_while_dropout_is_on(lesson):
    items = items_of(lesson, lesson.words, lesson.vocabulary)
    model, collate = lesson.NameModel(28, 8, 16, 0.5), partial(lesson.collate_names, pad_id=27)
    assert not any(lesson.batched_and_alone(model.train(), items, collate).values())
    assert all(lesson.batched_and_alone(model.eval(), items, collate).values())


def test_a_one_way_model_passes_that_comparison_without_packing(lesson):
    items = items_of(lesson, lesson.words, lesson.vocabulary)
    model, collate = lesson.NameModel(28, 8, 16, 0.0), partial(lesson.collate_names, pad_id=27)
    model.forward = lambda x, lengths: model.output(model.lstm(model.embedding(x))[0])
    assert all(lesson.batched_and_alone(model, items, collate).values())


def test_the_model_draws_every_id_but_pad_however_hot(lesson):
    model = lesson.NameModel(28, 8, 16, 0.5).eval()
    every_id = torch.arange(28).repeat(100)
    drawn, _ = lesson.draw_next(model, 100.0, every_id, None)
    assert drawn.unique().tolist() == list(range(27))

    rows = lesson.sample_names(
        partial(lesson.draw_next, model, 1.0), torch.full((200,), 26), 30, 26, 27
    )
    after_eos = F.pad(rows == 26, (1, -1)).cumsum(1) > 0
    assert after_eos.any()
    assert torch.equal(rows == 27, after_eos)


def test_sampling_step_by_step_follows_the_models_own_logits(lesson):
    model = lesson.NameModel(28, 8, 16, 0.5).eval()
    model.output.bias.data[26] = -10  # so that no row ends
    start = torch.full((5,), 26)
    rows = lesson.sample_names(partial(lesson.draw_next, model, 1e-6), start, 8, 26, 27)
    logits = model(torch.cat([start[:, None], rows[:, :-1]], dim=1), torch.full((5,), 8))
    assert torch.equal(logits.argmax(2), rows)
    assert len(rows.unique(dim=0)) == 1


def test_unshifted_targets_teach_copying(lesson, batch):
    x, _, lengths = batch
    model = lesson.NameModel(28, 16, 32, 0.0)
    assert fit(model, x, x, lengths, steps=120) < 0.1
    assert set(lesson.invent(model, lesson.vocabulary, 20, 0.5, 30)) == {""}


def test_without_eos_among_the_targets_names_run_on(lesson, batch):
    x, y, lengths = batch
    model = lesson.NameModel(28, 16, 32, 0.0)
    fit(model, x, y.masked_fill(y == 26, 27), lengths)
    assert lesson.invent(model, lesson.vocabulary, 20, 0.5, 30) == []  # all were cut short


def test_only_a_bidirectional_model_sees_later_letters(lesson, batch):
    x, _, lengths = batch
    changed = x.clone()
    changed[:, 3] = (x[:, 3] + 1) % 26
    model = lesson.NameModel(28, 8, 16, 0.0)
    assert torch.allclose(model(x, lengths)[:, :3], model(changed, lengths)[:, :3], atol=1e-6)
    model.lstm = nn.LSTM(8, 8, batch_first=True, bidirectional=True)
    assert not torch.allclose(model(x, lengths)[:, 2], model(changed, lengths)[:, 2], atol=1e-3)


def test_another_list_goes_from_its_file_to_new_names(lesson, tmp_path):
    file = tmp_path / "towns.txt"
    file.write_bytes("\ufeffSão Paulo\r\n\r\n Århus \r\nSt. John's\r\n".encode())
    names = load_names(file)
    vocabulary = lesson.name_vocabulary(names)
    items = items_of(lesson, names, vocabulary)
    model = lesson.NameModel(len(vocabulary), 8, 16, 0.5).eval()
    collate = partial(lesson.collate_names, pad_id=vocabulary["<pad>"])
    assert all(lesson.batched_and_alone(model, items, collate).values())
    assert set("".join(lesson.invent(model, vocabulary, 50, 1.0, 30))) == set("".join(names))


@pytest.mark.parametrize(("longest", "names"), [(40, ["a" * 40] * 2), (39, [])])
def test_a_name_may_be_as_long_as_the_longest_and_a_cut_one_is_none(
    lesson, monkeypatch, longest, names
):
    def forty_letters(model, temperature, ids, state):
        return torch.full_like(ids, 26 if state == 40 else 0), (state or 0) + 1

    monkeypatch.setitem(lesson.invent.__globals__, "draw_next", forty_letters)
    model = lesson.NameModel(28, 8, 16, 0.5)
    assert lesson.invent(model, lesson.vocabulary, 2, 1.0, longest) == names


def run_training_cell(lesson, file, **replaced):
    cells, names = cells_of(SOLUTIONS, LESSON), {**vars(lesson), **replaced}
    names["grader"] = SimpleNamespace(ready=lambda *_, **__: True)
    exec(cells["train"]["source"].replace("names_file = None", f"names_file = {file!r}"), names)
    return SimpleNamespace(**names)


def list_of_words(folder, count):
    file = folder / "words.txt"
    file.write_text("\n".join(random.Random(0).sample(list(load_pronunciations()[0]), count)))
    return str(file)


def test_a_few_hundred_names_get_fewer_steps_and_beat_the_bigram(lesson, tmp_path, capsys):
    ran = run_training_cell(lesson, list_of_words(tmp_path, 411))
    assert len(ran.losses) == 281
    assert ran.perplexity < ran.to_beat
    assert "too short" not in capsys.readouterr().out


@pytest.mark.parametrize("count", [2, 50])
def test_a_short_list_is_said_to_be_too_short(lesson, tmp_path, capsys, count):
    run_training_cell(lesson, list_of_words(tmp_path, count))
    assert "too short to count on beating the bigram" in capsys.readouterr().out


def test_the_dinosaurs_get_900_steps_and_a_loss_to_the_bigram_is_explained(lesson, capsys):
    ran = run_training_cell(lesson, None, train=lambda *_, steps, **__: [3.3] * steps)
    assert len(ran.losses) == 900
    assert round(900 * 16 / len(ran.training)) == 12
    assert "The bigram won" in capsys.readouterr().out
