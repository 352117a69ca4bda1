"""Packed rows, dicts and labels, losses, gradients, causality, generation, and the wider trials."""

import re

import pytest
import torch
import torch.nn.functional as F
from audit_zoo import H, Net, V, features, ids, mean, real
from reported_bugs import CASES
from torch import nn

from grader import audit

LENGTHS = (3, 7, 2, 5)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def embedded(run, **layers):
    return Net(run, embed=nn.Embedding(V, H), **layers).eval()


@pytest.mark.parametrize("make", CASES, ids=lambda make: make.__name__)
def test_a_reported_bug_is_found_and_its_fix_passes(make):
    case, fixed = make(False), make(True)
    wrong, right = (audit(one.model, one.sequences, **one.options) for one in (case, fixed))
    assert right.ok, right
    assert wrong.verdict == "leak", wrong
    assert wrong.culprit in (case.culprit if isinstance(case.culprit, tuple) else (case.culprit,))


@pytest.mark.parametrize(
    ("is_skipped", "trial"),
    [(lambda x: len(x) == 1, "one padded row"), (lambda x: x.size(1) > 512, "far more padding")],
)
def test_a_leak_that_needs_one_row_or_a_wide_batch_is_found_unless_waived(is_skipped, trial):
    def run(x, n):
        return x.mean(1) if is_skipped(x) else mean(x, n)

    report = audit(run, features(*LENGTHS))
    assert [name for name, outcome in report.trials.items() if outcome.changed] == [trial]
    waived = audit(run, features(*LENGTHS), skip=[trial])
    assert waived.ok
    assert f'the trial "{trial}"' in waived


def test_compiled_code_is_judged_as_compiled():
    def faulty_compiler(graph, inputs):
        return lambda *given: [out + len(out) for out in graph(*given)]

    class Kernel(nn.Module):
        def __init__(self, backend):
            super().__init__()
            self.run = torch.compile(lambda x: x.sin(), backend=backend)

        def forward(self, x):
            return self.run(x)

    for backend, culprit in (("eager", None), (faulty_compiler, "kernel")):
        model = embedded(lambda m, x, n: m.kernel(m.embed(x)), kernel=Kernel(backend))
        report = audit(model, ids(*LENGTHS))
        assert (report.ok, report.culprit) == (culprit is None, culprit), report
    assert "only when it is compiled" in " ".join(report.split())


def test_a_mask_as_wide_as_the_longest_row_passes_and_says_what_was_not_tried():
    report = audit(
        lambda x, n: x * (torch.arange(n.max()) < n[:, None])[..., None], features(*LENGTHS)
    )
    assert report.ok, report
    assert 'Not covered   the trial "more padding"' in report


def test_the_headline_says_which_part_changes():
    report = audit(lambda x, n: (mean(x, n), x.mean(1)), features(*LENGTHS))
    assert "changes only output[1]" in report.splitlines()[0]
    assert "The rest of the output agrees" in report.splitlines()[0]


def generate(prompts, lengths, *, freezes=True, waits=True):
    done = torch.zeros(len(prompts), dtype=torch.bool)
    while not (done.all() if waits else done.any()):
        token = (prompts[:, -1] + 1).masked_fill(done & freezes, 0)
        prompts, done = torch.cat([prompts, token[:, None]], 1), done | (token % 7 == 0)
    return prompts


def test_generated_ids_line_up_by_each_rows_prompt_and_end():
    prompts = [[3, 1, 4], [2, 6], [9, 2, 6, 8]]
    assert audit(generate, prompts, padding_side="left").ok
    for fault in ({"freezes": False}, {"waits": False}):
        report = audit(lambda x, n, f=fault: generate(x, n, **f), prompts, padding_side="left")
        assert report.cause == "size", report

    def three_more(x, n):
        return torch.cat([x, x[:, -1:] + torch.arange(3)], 1)

    assert "6 of the 9 generated tokens change" in audit(three_more, prompts)


def test_packed_rows():
    def restarting(row, lengths):
        return torch.cat([part.cumsum(1) for part in row.split(lengths.tolist(), 1)], 1)

    assert audit(restarting, features(*LENGTHS), packed=True, causal=True).ok
    assert audit(lambda row, n: row.cumsum(1), features(*LENGTHS), packed=True).cause == "packing"


def test_rows_may_be_dicts_or_carry_a_label():
    seen = []

    def model(input_ids, attention_mask, labels, kind):
        seen.append([part.tolist() for part in (input_ids, attention_mask, labels, kind)])
        return input_ids + kind[:, None]

    rows = [
        {"input_ids": r, "attention_mask": [1] * len(r), "labels": r, "kind": len(r)}
        for r in ([4, 5], [6], [7])
    ]
    assert audit(model, rows, pad_value=9).ok
    padded = [
        [[4, 5], [6, 9], [7, 9]],
        [[1, 1], [1, 0], [1, 0]],
        [[4, 5], [6, -100], [7, -100]],
        [2, 1, 1],
    ]
    assert padded in seen
    labelled = [(row, n) for n, row in enumerate(features(*LENGTHS))]
    assert (
        audit(lambda x, n: F.cross_entropy(mean(x[0], n[0]), x[1]), labelled).reduction
        == "sequences"
    )


LOSSES = {
    "tokens": lambda x, n: x[real(x, n)].square().mean(),
    "sequences": lambda x, n: mean(x.square(), n).mean(),
    "sum": lambda x, n: x[real(x, n)].square().sum(),
}


@pytest.mark.parametrize("name", LOSSES)
def test_a_lone_loss_is_named_and_may_be_demanded(name):
    assert audit(LOSSES[name], features(*LENGTHS)).reduction == name
    for demanded in LOSSES:
        report = audit(LOSSES[name], features(*LENGTHS), reduction=demanded)
        assert report.cause == (None if demanded == name else "loss"), report
        assert bool(re.search("in one batch +changed", str(report))) == (demanded != name), report


def test_a_loss_on_some_tokens_only_is_a_mean_over_tokens():
    report = audit(lambda x, n: x[real(x, n)[..., None] & (x > 0)].mean(), features(*LENGTHS))
    assert (report.ok, report.reduction) == (True, "tokens"), report


def test_a_lone_gradient_is_judged_and_the_weights_own_are_kept():
    model = embedded(lambda m, x, n: m.embed(x))
    kept = model.embed.weight.grad = torch.ones(V, H)

    def gradient(loss):
        return lambda m, x, n: torch.autograd.grad(loss(m(x, n), n), m.embed.weight)

    assert audit(model, ids(*LENGTHS), call=gradient(LOSSES["tokens"])).ok
    assert (
        audit(model, ids(*LENGTHS), call=gradient(lambda x, n: x.square().mean())).verdict == "leak"
    )
    assert audit(model, ids(*LENGTHS), call=lambda m, x, n: LOSSES["sum"](m(x, n), n).backward()).ok
    assert model.embed.weight.grad is kept
    assert kept.eq(1).all()


def test_gradients_find_what_outputs_hide():
    def hidden_nan(m, x, n):
        keep = real(x, n)[..., None]
        return torch.where(keep, (m.head(m.embed(x)).square() * keep).sqrt(), 0)

    def only_in_training(m, x, n):
        return m.head(m.embed(x)).mean(1) if m.training else mean(m.head(m.embed(x)), n)

    for run in (hidden_nan, only_in_training):
        model = embedded(run, head=nn.Linear(H, H))
        assert audit(model, ids(*LENGTHS)).ok
        report = audit(model, ids(*LENGTHS), gradients=True)
        assert (report.culprit, report.cause) == ("head", "gradient"), report
        assert not model.training
    stack = nn.LSTM(H, H, 2, batch_first=True, dropout=0.5)
    sound = embedded(lambda m, x, n: m.drop(m.stack(m.embed(x))[0]), stack=stack, drop=nn.Dropout())
    assert audit(sound, ids(*LENGTHS), gradients=True).trials["gradients"].changed is False
    assert stack.dropout == 0.5


def test_causal():
    def windowed(reach):
        def run(m, x, n):
            return m.conv((m.embed(x) * real(x, n)[..., None]).mT).mT[:, : x.size(1)]

        return embedded(run, conv=nn.Conv1d(H, H, 3, padding=reach))

    assert audit(windowed(2), ids(*LENGTHS), causal=True).ok
    assert audit(windowed(1), ids(*LENGTHS)).ok
    report = audit(windowed(1), ids(*LENGTHS), causal=True)
    assert (report.culprit, report.cause) == ("conv", "future"), report
    assert audit(mean, features(*LENGTHS), causal=True).verdict == "unjudged"


class Attend(nn.Module):
    def forward(self, x, lengths):
        return F.scaled_dot_product_attention(x, x, x, real(x, lengths)[:, None])


@pytest.mark.parametrize(
    "new_lengths", [lambda n: n, lambda n: n // 2 + 1, lambda n: n * 0 + n.max()]
)
def test_a_layer_that_returns_wrong_lengths_is_blamed_and_not_their_user(new_lengths):
    class Halve(nn.Module):
        def forward(self, x, lengths):
            return x[:, ::2], new_lengths(lengths)

    model = embedded(
        lambda m, x, n: m.attend(*m.halve(m.embed(x), n)), halve=Halve(), attend=Attend()
    )
    report = audit(model, ids(4, 9, 2, 6))
    assert (report.culprit, report.cause) == ("halve", "lengths"), report


def test_a_helper_that_is_not_registered_counts_as_its_caller():
    helper = nn.AdaptiveAvgPool1d(1)
    model = embedded(lambda m, x, n: m.pool(m.embed(x), n), pool=Net(lambda m, x, n: helper(x.mT)))
    assert audit(model, ids(*LENGTHS)).culprit == "pool"


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"skip": ["wider"]}, "'more padding'"),
        ({"reduction": "mean"}, "'tokens'"),
        ({"tokenizer": object()}, "list of texts"),
        ({"pad_value": {"ids": 1}}, "no part of a sequence"),
    ],
)
def test_bad_new_arguments_are_explained(options, words):
    with pytest.raises((TypeError, ValueError), match=words):
        audit(lambda x, n: x, [[1, 2], [3]], **options)
