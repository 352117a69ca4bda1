"""The audit leaves everything as it found it, and costs little."""

import copy
import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from audit_zoo import RIGHT, WRONG, H, Net, V, around, conv, features, ids, mean
from torch import nn
from torch.nn.modules import module as modules

from grader import audit


def restless(ending):
    """A model that changes all it can whenever it runs."""

    def run(m, x, n):
        m.calls += 1
        m.cache = x.clone()
        m.large.weight.data.mul_(1.0001)
        m.note = "changed"
        torch.rand(1), random.random(), np.random.rand()
        return ending(conv(m.norm, m.drop(x)), n)

    model = around(run, norm=nn.BatchNorm1d(H), drop=nn.Dropout(), large=nn.Linear(200, 200))
    model.embed = nn.Embedding(5000, H, max_norm=0.5)
    model.body.register_buffer("calls", torch.tensor(0))
    model.body.register_buffer("cache", torch.zeros(2))
    model.head.eval()
    model.head.register_forward_hook(lambda *_: None)
    model.head.weight.grad = torch.ones(3, H)
    return model


def state_of(model):
    tensors = {**model.state_dict(), "grad": model.head.weight.grad}
    return {
        "values": {name: tensor.tolist() for name, tensor in tensors.items()},
        "objects": [id(tensor) for tensor in (*model.parameters(), *model.buffers())],
        "trainable": [weight.requires_grad for weight in model.parameters()],
        "modes": [module.training for module in model.modules()],
        "attributes": [sorted(vars(module)) for module in model.modules()],
        "hooks": [
            [list(hooks) for name, hooks in vars(module).items() if "forward" in name]
            for module in model.modules()
        ],
        "global hooks": list(modules._global_forward_pre_hooks),
        "random": (torch.get_rng_state().tolist(), random.getstate(), np.random.get_state()[2]),
        "settings": (torch.is_grad_enabled(), torch.backends.mha.get_fastpath_enabled()),
    }


def fails_on_a_batch(x, n):
    return x.view(1, x.shape[1], H)


@pytest.mark.parametrize("ending", [mean, lambda x, n: x.mean(1), fails_on_a_batch])
@pytest.mark.parametrize("wrapped", [False, True])
def test_model_and_random_state_are_left_as_found(ending, wrapped):
    model, sequences = restless(ending), ids(3, 5, 2)
    before = state_of(model)
    audit((lambda x, n: model(x, n)) if wrapped else model, sequences)
    assert state_of(model) == before


def test_an_interrupt_leaves_them_as_found_too():
    def interrupted(x, n):
        if len(x) > 1:
            raise KeyboardInterrupt
        return x

    model, sequences = restless(interrupted), ids(3, 5, 2)
    before = state_of(model)
    with pytest.raises(KeyboardInterrupt):
        audit(model, sequences)
    assert state_of(model) == before


def test_the_sequences_are_left_as_found():
    sequences = features(3, 3)
    before = copy.deepcopy(sequences)
    audit(lambda x, n: x.add_(1), sequences)
    assert len(sequences) == 2
    assert all(map(torch.equal, sequences, before))


def test_a_lazy_module_stays_uninitialised():
    model = Net(lambda m, x, n: m.head(mean(x, n)), head=nn.LazyLinear(3))
    assert audit(model, features(3, 5, 2)).ok
    assert model.head.has_uninitialized_params()


@pytest.mark.parametrize(
    ("case", "extra"), [(RIGHT["masked mean"], 0), (RIGHT["encoder"], 1), (WRONG["two-way"], 2)]
)
@pytest.mark.parametrize("rows", [3, 20])
def test_the_cost_is_a_pass_for_each_row_six_batches_and_two_to_locate(case, extra, rows):
    sizes = []

    def call(model, padded, lengths):
        sizes.append(len(padded))
        return model(padded, lengths)

    audit(case.build().double(), ids(*range(1, rows + 1)), call=call)
    first_again = "torch._dynamo" in sys.modules  # in case the model is compiled
    assert len(sizes) == rows + 6 + extra + first_again


def test_it_imports_only_torch_and_prints_on_an_ascii_terminal():
    script = f"""
import sys, torch
before = set(sys.modules)
from grader import audit
model = torch.nn.Embedding({V}, 2)
report = audit(model, [[3, 1, 4], [1, 5]], call=lambda model, x, n: model(x).mean(1))
print(report, repr(report), len(report._repr_html_()))
new = {{name.partition(".")[0] for name in set(sys.modules) - before}}
print(sorted(new - sys.stdlib_module_names - {{"torch"}}))
print([name for name in sys.modules if name.startswith(("grader.check", "grader.exercises"))])
"""
    ascii_only = "import sys; sys.stdout.reconfigure(encoding='ascii', errors='strict')"
    done = subprocess.run(
        [sys.executable, "-c", ascii_only + script],
        cwd=Path(__file__).parents[2],
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.startswith("audit failed")
    assert done.stdout.splitlines()[-2:] == ["['grader']", "[]"]
