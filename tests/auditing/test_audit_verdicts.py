"""What the audit takes, what it forgives, and what it will not call fine."""

import math
from collections import namedtuple
from dataclasses import dataclass

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from audit_zoo import (
    RIGHT,
    WRONG,
    H,
    Net,
    V,
    around,
    conv,
    encoder,
    features,
    ids,
    lstm,
    mean,
    pairs,
    real,
    with_embedding,
)
from audit_zoo_hard import masked_norm
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence

from grader import audit

LENGTHS = (3, 7, 2, 5)
Pair = namedtuple("Pair", "steps summary")


@dataclass
class Result:
    steps: torch.Tensor
    summary: torch.Tensor


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def changed(report):
    return {name: trial.rows for name, trial in report.trials.items() if trial.changed}


# Inputs and outputs


@pytest.mark.parametrize(
    "convert",
    [torch.Tensor.tolist, torch.Tensor.numpy, torch.Tensor.int, lambda row: tuple(row.tolist())],
)
def test_ids_may_be_lists_arrays_or_tuples(convert):
    assert audit(RIGHT["masked mean"].build(), map(convert, ids(*LENGTHS))).ok
    assert audit(WRONG["plain mean"].build(), map(convert, ids(*LENGTHS))).culprit == "body"


@pytest.mark.parametrize("step", [(), (H,), (2, 3, 3)])
def test_features_may_have_any_shape(step):
    sequences = [torch.randn(length, *step) for length in LENGTHS]
    assert audit(lambda x, n: x.cumsum(1), sequences).ok
    assert audit(lambda x, n: x.mean(1), sequences).cause == "mean"


def test_lists_of_features_take_the_dtype_of_the_model():
    assert audit(RIGHT["features"].build().double(), [r.tolist() for r in features(*LENGTHS)]).ok


@pytest.mark.parametrize("side", ["right", "left"])
def test_call_gets_pairs_padded_as_asked(side):
    seen = []

    def call(model, padded, lengths):
        seen.append(([part.tolist() for part in padded], [part.tolist() for part in lengths]))
        return padded[1]

    sequences = [([1, 2], [3]), ([4], [5, 6]), ([1], [2])]
    assert audit(None, sequences, pad_value=(8, 9), padding_side=side, call=call).ok
    expected = {
        "right": [[[1, 2], [4, 8], [1, 8]], [[3, 9], [5, 6], [2, 9]]],
        "left": [[[1, 2], [8, 4], [8, 1]], [[9, 3], [5, 6], [9, 2]]],
    }
    assert (expected[side], [[2, 1, 1], [1, 2, 1]]) in seen


@pytest.mark.parametrize(
    ("wrap", "path"),
    [
        (lambda *both: both, "output[1]"),
        (Pair, "output.summary"),
        (Result, "output.summary"),
        (lambda a, b: {"steps": a, "more": [None, {"summary": b}]}, "output['more'][1]['summary']"),
        (lambda a, b: (a, b.numpy()), "output[1]"),
    ],
)
def test_every_part_of_a_nested_output_is_judged(wrap, path):
    assert audit(lambda x, n: wrap(x, mean(x, n)), features(*LENGTHS)).ok
    wrong = audit(lambda x, n: wrap(x, x.mean(1)), features(*LENGTHS))
    assert not wrong.ok
    assert f"{path}, in one batch" in wrong


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"sequences": []}, ValueError, "empty"),
        ({"sequences": [[1], []]}, ValueError, r"sequences\[1\] is empty"),
        ({"sequences": [1, 2]}, ValueError, "single number"),
        ({"sequences": ["dog", "ox"]}, TypeError, "token ids"),
        ({"sequences": torch.ones(2, 3)}, TypeError, "unpadded"),
        ({"sequences": [torch.ones(2, 3), torch.ones(2, 4)]}, ValueError, "only in length"),
        ({"sequences": [([1], [2]), [3]]}, ValueError, "not built like"),
        ({"pad_value": None}, TypeError, "must be a number"),
        ({"pad_value": 0.5}, ValueError, "does not fit"),
        ({"pad_value": (0, 1)}, ValueError, "2 entries"),
        ({"padding_side": "both"}, ValueError, "padding_side"),
        ({"call": 3}, TypeError, "call must be"),
        ({"model": nn.Identity}, TypeError, "instance"),
        ({"model": "bert"}, TypeError, "module or a function"),
    ],
)
def test_bad_arguments_are_explained(options, error, words):
    with pytest.raises(error, match=words):
        audit(**{"model": lambda x, n: x, "sequences": [[1, 2], [3]], **options})


# Which trial, which rows, how much


def test_each_trial_says_which_rows_changed_and_by_how_much():
    words = [torch.tensor(word) for word in ([3.0, 1, 4], [1.0, 5], [9.0, 2, 6, 5])]
    report = audit(lambda x, n: x.mean(1), words)
    assert changed(report) == {
        "in one batch": (0, 1),
        "more padding": (0, 1, 2),
        "other pad values": (0, 1, 2),
        "one padded row": (1,),
        "far more padding": (1, 2),
    }
    assert report.trials["in one batch"].largest == pytest.approx(3 - 6 / 4)
    assert report.trials["more padding"].largest == pytest.approx(22 / 4 - 22 / 7)
    assert list(changed(audit(lambda x, n: x.sum(1), words))) == ["other pad values"]


def test_sorted_sequences_do_not_hide_a_lost_order():
    report = audit(WRONG["left sorted"].build(), ids(6, 4, 2))
    assert changed(report) == {"rows reordered": (0, 1, 2)}


def test_one_sequence_is_enough():
    assert audit(RIGHT["masked mean"].build(), ids(5)).ok
    wrong = audit(WRONG["plain mean"].build(), ids(5))
    assert wrong.culprit == "body"
    assert "audit made row 1, row 2" in wrong.notes[-1]


def test_a_model_inside_a_function_or_behind_a_method_is_located():
    model = WRONG["two-way"].build()
    assert audit(lambda x, n: model(x, n), ids(*LENGTHS)).culprit == "body.rnn"
    assert audit(model.forward, ids(*LENGTHS)).culprit == "body.rnn"


def test_a_leak_is_located_under_inference_mode():
    model = WRONG["second convolution"].build()
    with torch.inference_mode():
        assert audit(model, ids(*LENGTHS)).culprit == "body.second"


def test_a_pad_value_that_is_not_the_pad_id_is_pointed_out():
    model = Net(lambda m, x, n: m.embed(x).sum(1), embed=nn.Embedding(V + 1, H, padding_idx=V))
    assert audit(model, ids(*LENGTHS), pad_value=V).ok
    assert f"padding_idx={V}" in audit(model, ids(*LENGTHS)).notes[-1]


# No false alarms


def test_training_mode_is_noted_and_its_dropout_forgiven():
    model = around(
        lambda m, x, n: m.stack(m.rnn(m.drop(x))[0], src_key_padding_mask=~real(x, n)),
        drop=nn.Dropout(),
        rnn=lstm(num_layers=2, dropout=0.5),
        stack=encoder(),
    )
    report = audit(model, ids(*LENGTHS))
    assert report.ok, report
    assert "training mode" in report.notes[0]
    assert audit(model.eval(), ids(*LENGTHS)).notes == []


@pytest.mark.parametrize(
    "run",
    [
        lambda x, n: F.dropout(x),
        lambda x, n: F.scaled_dot_product_attention(x, x, x, dropout_p=0.5, is_causal=True),
    ],
)
def test_dropout_that_eval_leaves_on_is_noted_and_forgiven(run):
    report = audit(run, features(*LENGTHS))
    assert report.ok, report
    assert "dropout stays on" in report.notes[0]


def test_batch_norm_in_training_mode_may_mix_rows_but_not_count_padding():
    counting = around(lambda m, x, n: conv(m.norm, x), norm=nn.BatchNorm1d(H))
    report = audit(counting, ids(*LENGTHS))
    assert (report.ok, report.culprit, report.cause) == (False, "body.norm", "batch-norm")
    masked = audit(around(masked_norm, norm=nn.BatchNorm1d(H)), ids(*LENGTHS))
    assert masked.ok, masked
    assert "depend on the rest of the batch" in masked.notes[1]


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_rounding_is_forgiven_and_a_leak_of_the_same_size_is_not(dtype):
    def rounds(x, n):  # adds and takes away an amount that depends on the width
        offset = x.shape[1] * 3e-4 / torch.finfo(dtype).eps
        return x + offset - offset

    sequences = [row.to(dtype) for row in features(*LENGTHS)]
    if dtype == torch.float32:
        sequences = [row * 3 for row in sequences]
    assert not torch.equal(rounds(sequences[0][None], None)[0], sequences[0])
    assert audit(rounds, sequences).ok
    assert audit(lambda x, n: x + x.shape[1] * 3e-4, sequences).verdict == "leak"


def test_autocast_raises_no_alarm():
    def call(model, x, n):
        with torch.autocast("cpu", torch.bfloat16):
            return model(x, n).float()

    assert audit(RIGHT["encoder"].build(), ids(*LENGTHS), call=call).ok
    assert audit(WRONG["plain mean"].build(), ids(*LENGTHS), call=call).culprit == "body"


@pytest.mark.parametrize("name", ["masks by pad id", "zero row", "bag"])
def test_masking_by_pad_id_is_not_accused_and_the_trial_is_not_claimed(name):
    report = audit(RIGHT[name].build(), ids(*LENGTHS), **RIGHT[name].options)
    assert report.ok, report
    assert report.trials["other pad values"].changed is None


def test_a_model_that_wants_sorted_rows_passes_with_a_note():
    model = with_embedding(
        lambda m, x, n: m.rnn(pack_padded_sequence(x, n, True))[1][0][0], rnn=lstm()
    )
    report = audit(model.eval(), ids(*LENGTHS))
    assert report.ok, report
    assert "sorted" in report.notes[0]


def test_a_limit_on_the_width_is_fair():
    table = torch.randn(max(LENGTHS), H)
    report = audit(lambda x, n: x + table[: x.shape[1]], features(*LENGTHS))
    assert report.ok, report
    assert report.trials["more padding"].changed is None


def test_pairs_may_mix_features_and_ids():
    model = Net(lambda m, x, n: m.embed(x[1]) + mean(x[0], n[0])[:, None], embed=nn.Embedding(V, H))
    sequences = [(a, b) for a, (_, b) in zip(features(*LENGTHS), pairs(*LENGTHS), strict=True)]
    assert audit(model, sequences, pad_value=(math.nan, 0)).ok


# What cannot be judged


def remembers():
    total = [0]

    def run(x, n):
        total[0] += 1
        return x + total[0]

    return run


UNJUDGED = {
    "takes other arguments": (lambda x: x, "pass call="),
    "raises on a batch": (lambda x, n: x.view(x.shape[1], H), "raises on a batch"),
    "needs a fixed width": (lambda x, n: x.view(len(x), 7 * H), "fixed width"),
    "returns nothing": (lambda x, n: None, "no values"),
    "returns an object": (lambda x, n: object(), "holds no tensors"),
    "returns one with a tensor": (lambda x, n: (x, object()), "holds no tensors"),
    "returns a spread": (lambda x, n: x[real(x, n)].std(), "one value for the whole batch"),
    "returns a constant": (lambda x, n: torch.zeros(len(x), 2), "same output"),
    "returns NaN": (lambda x, n: x * math.nan, "NaN"),
    "returns rows by rows": (lambda x, n: torch.ones(len(x) ** 2 + 1, 0), "no values"),
    "draws noise": (lambda x, n: x + torch.randn_like(x), "two different answers"),
    "draws noise in NumPy": (lambda x, n: x + np.random.rand(), "two different answers"),
    "keeps state": (remembers(), "two different answers"),
}


@pytest.mark.parametrize("name", UNJUDGED)
def test_what_cannot_be_judged_is_neither_passed_nor_accused(name):
    model, words = UNJUDGED[name]
    report = audit(model, features(*LENGTHS))
    assert (report.ok, report.verdict, report.culprit) == (False, "unjudged", None), report
    assert words in " ".join(report.split())


def test_the_error_of_the_model_is_kept():
    report = audit(RIGHT["masked mean"].build(), ids(*LENGTHS), pad_value=-1)
    assert report.verdict == "unjudged"
    assert isinstance(report.error, IndexError)
