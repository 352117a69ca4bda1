"""A run that is stopped never takes the place of a good model."""

import json
import subprocess
import sys

from grader.base.course import STARTERS

TRIAL = """
import json, sys
from IPython.core.interactiveshell import InteractiveShell
from IPython.utils.capture import capture_output
shell, said = InteractiveShell.instance(), []
shell._showtraceback = lambda kind, error, lines: print(*lines)
for source in json.loads(sys.argv[1]):
    with capture_output() as seen:
        shell.run_cell(source)
    said.append(seen.stdout + "".join(output.data["text/plain"] for output in seen.outputs))
print(json.dumps(said))
"""
SET_UP = """import torch, grader
from grader.training import train
def loss(model, x, left):
    left.pop()
    if not left: raise KeyboardInterrupt
    return model(x).square().mean()
def run(model, allowed): train(model, loss, [(torch.ones(2), [0] * allowed)], steps=5, lr=0.1)"""
NEEDS = 'print(grader.ready(trained="model"))'


def test_the_model_and_its_weights_stay_as_they_were():
    new = "model = torch.nn.Linear(2, 1)\n"
    cells = [SET_UP, f"{new}run(model, 3)", NEEDS, new, NEEDS, f"{new}run(model, 9)"]
    cells += ["good, weight = model, model.weight.clone()", f"{new}run(model, 3)", "run(model, 3)"]
    cells += [NEEDS, "print(model is good, model.weight.equal(weight))"]
    command = [sys.executable, "-c", TRIAL, json.dumps(cells)]
    said = json.loads(subprocess.check_output(command, cwd=STARTERS / "08_names"))
    assert "Training stopped at step 2 of 5" in said[1]
    assert "Traceback" not in said[1]
    assert ["needs `model` to be trained" in said[n] for n in (2, 4)] == [True, True]
    assert said[-2:] == ["True\n", "True True\n"]
