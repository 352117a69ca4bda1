"""In a student's process the course's references are of no use, and every other answer works."""

import json
import subprocess
import sys

import pytest

from grader.base.course import SHIPPED, STARTERS, lessons_in
from tests.courses import Paper, grade, hand_in, lost, solved

# One process imports torch, and each lesson has a fork of it, as in grading.
TRIAL = """
import json, os, sys, torch
from grader.checking.exercise import Exercise
from grader.checking.observe import observe
from grader.classroom.running.withholding import withhold_answers
from grader.exercises import tasks_of
from tests import answers

def trial(lesson, modules):
    answers.load(lesson)
    tasks = {name: task for name, task in tasks_of(lesson).items() if isinstance(task, Exercise)}
    references = {name: task.reference for name, task in tasks.items()}
    def records(chosen):
        return {name: observe(task, chosen(name), 5).to_json() for name, task in tasks.items()}
    right = {n: a for n in tasks if callable(a := answers.RIGHT[n][0])}
    before = records(right.get), records(references.get)
    withhold_answers(tasks, dict.fromkeys(tasks, 5), modules)
    after = records(right.get), records(references.get)
    return {
        "tried": len(right),
        "disturbed": [name for name in tasks if before[0][name] != after[0][name]],
        "usable": [name for name in tasks if "earns nothing" not in after[1][name]],
    }

torch.set_num_threads(1)
for lesson, modules in json.loads(sys.argv[1]).items():
    if not os.fork():
        print(json.dumps({lesson: trial(lesson, modules)}), flush=True)
        os._exit(0)
    os.wait()
"""


@pytest.fixture(scope="module")
def trials():
    from grader.classroom.template import Part, Template

    if sys.platform != "linux":
        pytest.skip("forks")
    templates = (
        Template(name, [Part(name, Paper(name).notebook)]) for name in lessons_in(STARTERS)
    )
    modules = json.dumps({template.lesson: template.modules for template in templates})
    done = subprocess.run(
        [sys.executable, "-c", TRIAL, modules], cwd=SHIPPED, stdout=subprocess.PIPE, check=True
    )
    return {k: v for line in done.stdout.splitlines() for k, v in json.loads(line).items()}


@pytest.mark.parametrize("lesson", lessons_in(STARTERS))
def test_no_reference_runs_and_no_right_answer_is_disturbed(trials, lesson):
    assert trials[lesson]["tried"]
    assert (trials[lesson]["usable"], trials[lesson]["disturbed"]) == ([], [])


def test_importing_the_courses_answers_earns_nothing(tmp_path):
    from tests.courses import run

    run(tmp_path, "init", ".", "--lessons", "02,09")
    imported = "from grader.exercises.shared.steps import pad_one_by_one as pad_batch"
    hand_in(tmp_path, "ada", solved().write("pad_batch-answer", imported))
    later = "from grader.training.seq2seq import greedy_decode"
    hand_in(
        tmp_path, "ada", solved("09_seq2seq").write("greedy_decode-answer", later), "09_seq2seq"
    )
    assert grade(tmp_path).status == 0
    assert lost(tmp_path, "ada") == ["pad_batch"]
    assert lost(tmp_path, "ada", "09_seq2seq") == ["greedy_decode"]
