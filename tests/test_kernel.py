"""What the hooks in a student's kernel keep from going wrong."""

import json
import subprocess
import sys

from grader.base.course import STARTERS
from grader.base.notebooks import course_answer
from tests.courses import Paper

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


def said_by(cells, lesson):
    command = [sys.executable, "-c", TRIAL, json.dumps(cells)]
    return json.loads(subprocess.check_output(command, cwd=STARTERS / lesson))


def test_a_script_is_not_mistaken_for_a_demonstration_and_spoils_no_list():
    given = Paper("02_padding")
    cells = [given[name]["source"] for name in ("setup", "three-words", "ragged-error")]
    in_place = "# Script: pad_and_peek\nfor row in sequences:\n    row += [0] * (4 - len(row))"
    cells += ['grader.check("pad_and_peek")', in_place, course_answer("pad_and_peek")]
    said = said_by(cells, "02_padding")
    assert "Run the cell with your script" in said[3]
    assert said[-1].splitlines()[-1] == "[4, 5, 5]"


def test_stopped_training_leaves_the_model_and_its_weights_as_they_were():
    new = "model = torch.nn.Linear(2, 1)\n"
    cells = [SET_UP, f"{new}run(model, 3)", NEEDS, new, NEEDS, f"{new}run(model, 9)"]
    cells += ["good, weight = model, model.weight.clone()", f"{new}run(model, 3)", "run(model, 3)"]
    cells += [NEEDS, "print(model is good, model.weight.equal(weight))"]
    said = said_by(cells, "08_names")
    assert "Training stopped at step 2 of 5" in said[1]
    assert "Traceback" not in said[1]
    assert ["needs `model` to be trained" in said[n] for n in (2, 4)] == [True, True]
    assert said[-2:] == ["True\n", "True True\n"]
