"""What lesson 13 says and its own outputs do not show, and the helpers that it leans on."""

import inspect
from itertools import islice
from types import SimpleNamespace

import pytest
import torch
import torch.nn.functional as F
from torch import nn

import grader
from grader.data.pronunciations import WordError
from grader.data.vocabulary import EOS
from grader.exercises import tasks_of
from grader.training.completions import bucketed_batches, complete_words, completion_errors
from grader.training.decoder import TOKENS, Decoder, prompt_ids
from tests.lesson_code import solution_of, starter_namespace

LESSON = "13_fine_tuning"


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture
def lesson():
    return SimpleNamespace(**starter_namespace(LESSON))


def solution(name):
    return solution_of(LESSON, tasks_of(LESSON)[name])


def test_the_figures_in_the_prose(lesson):
    assert {round(cost, 2) for row in lesson.costs for cost in row} == {0.15, 4.22, 6.15}
    scored = lesson.labels[:, 1:] != -100
    costs = torch.tensor(lesson.costs)
    assert scored.sum(1).tolist() == [4, 4, 6]
    assert costs[(costs > 4) & ~scored].sum() > costs.sum() / 2
    model = Decoder()
    assert (len(TOKENS), model.embedding.embedding_dim) == (68, 96)
    assert [block.heads for block in model.blocks] == [4, 4, 4]
    assert lesson.queries_keys_values(model.blocks[0], torch.zeros(1, 2, 96))[0].size(3) == 24
    assert isinstance(model.blocks[0].merge, nn.Linear)


def test_the_typed_labels_are_the_exercises(lesson):
    made = solution("completion_labels")(lesson.ids, lesson.prompt_lengths, lesson.lengths)
    assert torch.equal(made, lesson.labels)


def test_a_causal_mask_does_not_hide_padding_on_the_left(lesson):
    rows = [prompt + completion for prompt, completion in lesson.three]
    report = grader.audit(Decoder(), rows, padding_side="left", call=lambda m, ids, _: m(ids))
    assert report.verdict == "leak"


def test_an_audit_passes_labels_that_lose_eos(lesson):
    def loss(model, ids, _):
        return solution("completion_loss")(model(ids), ids.masked_fill(ids == EOS, -100))

    rows = [prompt + completion for prompt, completion in lesson.three]
    assert grader.audit(lesson.toy, rows, pad_value=EOS, call=loss).ok


def test_a_batch_with_nothing_to_score_is_nan(lesson):
    assert solution("completion_loss")(lesson.logits[2:, :5], lesson.labels[2:, :5]).isnan()


def test_only_minus_100_is_skipped_unasked():
    with pytest.raises(IndexError):
        F.cross_entropy(torch.zeros(2, 3), torch.tensor([1, -1]))


def test_backward_adds_to_the_gradient_and_frees_what_was_computed():
    weight = torch.tensor(3.0, requires_grad=True)
    for _ in range(2):
        (loss := weight * weight).backward()
    assert weight.grad == 12
    with pytest.raises(RuntimeError, match="already been freed"):
        loss.backward()


def test_distributed_data_parallel_is_documented_to_average():
    text = " ".join(inspect.getdoc(nn.parallel.DistributedDataParallel).split())
    assert "gradients between different nodes are averaged" in text


def test_transformers_own_collator_masks_eos_when_it_pads():
    from transformers import AutoTokenizer, DataCollatorForLanguageModeling

    try:
        tokenizer = AutoTokenizer.from_pretrained("distilbert/distilgpt2")
    except OSError as error:
        pytest.skip(f"DistilGPT2 cannot be downloaded: {error}")
    assert [tokenizer.tokenize(word) for word in ("dog", "ox", "lynx")] == [
        ["dog"],
        ["ox"],
        ["lyn", "x"],
    ]
    tokenizer.pad_token, eos = tokenizer.eos_token, tokenizer.eos_token_id
    batch = DataCollatorForLanguageModeling(tokenizer, mlm=False)([[5, eos], [6, 7, eos]])
    assert batch["labels"].tolist() == [[5, -100, -100], [6, 7, -100]]


def test_buckets_hold_every_example_once_an_epoch():
    examples = [([3] * (1 + n % 5), [4 + n, EOS]) for n in range(10)]
    seen = [
        (row[:start].tolist(), row[start:end].tolist())
        for batch in islice(bucketed_batches(examples, 4), 3)
        for row, start, end in zip(*batch, strict=True)
    ]
    assert sorted(seen) == sorted(examples)
    with pytest.raises(ValueError, match="no examples"):
        next(bucketed_batches([], 4))


def test_words_are_completed_as_they_are_alone():
    model = Decoder(width=8, heads=2, layers=1)

    def alone(word):
        row = prompt_ids(word)
        while row[-1] != EOS and len(row) <= len(word) + 32:
            row.append(model(torch.tensor([row]))[0, -1].argmax().item())
        return TOKENS.decode(row[len(word) + 1 :])

    words = ["lynx", "dog", "ox", "cat", "dog", "emu", "yak"]
    written = complete_words(model, words)
    assert written == [alone(word) for word in words]
    assert len({len(said) for said, word in zip(written, words, strict=True) if len(word) == 3}) > 1
    with pytest.raises(WordError, match="only the letters"):
        complete_words(model, ["r2d2"])


def test_error_rates_of_a_model_that_always_says_dog(lesson):
    lexicon = {"dog": [("D", "AO", "G")], "log": [("L", "AO", "G")]}
    assert completion_errors(lesson.toy, lexicon) == (1 / 6, 1 / 2)
