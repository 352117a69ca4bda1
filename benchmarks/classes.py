"""Made-up classes, in which no two notebooks are the same."""

import ast
import random
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import MINDTHEPAD, measure
from grader.base.course import SHIPPED, SOLUTIONS, STARTERS, notebook_in
from grader.base.files import write_whole
from grader.base.notebooks import course_answer, notebook_text, read_notebook

# Wrong in a way that no one else is, so that its diagnosis is worked out in full.
_OWN_SLIP = """
def slipped(*arguments, answer={name}):
    result = answer(*arguments)
    return result + {amount} if torch.is_tensor(result) else result
{name} = slipped"""


def _written_answers(lesson: str) -> tuple[str, dict[str, list[str]]]:
    """The tests' right and wrong answers, as cells, and the helpers that they share."""
    tree = ast.parse((SHIPPED / "tests" / "answers" / f"lesson_{lesson}.py").read_bytes())
    helpers, answers = [], defaultdict(list)
    for node in tree.body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef) and node.decorator_list:
            call, node.decorator_list = node.decorator_list[0], []
            if isinstance(call, ast.Call) and isinstance(call.args[0], ast.Constant):
                name = node.name = str(call.args[0].value)
                answers[name].append(ast.unparse(node))
        elif isinstance(node, ast.FunctionDef) or ast.unparse(node).startswith(
            ("import", "from torch")
        ):
            helpers.append(ast.unparse(node))
    return "\n".join(helpers), answers


def notebooks(lesson: str, count: int) -> Iterator[str]:
    """Six answers in ten are the course's, with its saved outputs, as a real notebook has them."""
    rng = random.Random(lesson)
    helpers, written = _written_answers(lesson)
    outputs = {
        c["id"]: c.get("outputs") for c in read_notebook(notebook_in(SOLUTIONS, lesson))["cells"]
    }
    for number in range(count):
        notebook = read_notebook(notebook_in(STARTERS, lesson))
        for cell in notebook["cells"]:
            name, luck = cell["id"].removesuffix("-answer"), rng.random()
            if cell["cell_type"] == "code":
                cell["outputs"] = outputs[cell["id"]]
            if cell["id"] == "setup":
                cell["source"] += f"\n{helpers}\nstudent = {number}"
            if name == cell["id"] or luck < 0.1:
                continue
            cell["source"] = course_answer(name)
            if luck < 0.35 and written[name]:
                cell["source"] = rng.choice(written[name])
            elif luck < 0.4 and f"def {name}(" in cell["source"]:
                cell["source"] += _OWN_SLIP.format(name=name, amount=number + 1)
        yield notebook_text(notebook)


def new_course(folder: Path, lesson: str, students: int = 0) -> Path:
    measure(folder.parent, *MINDTHEPAD, "init", folder, "--lessons", lesson)
    for number, text in enumerate(notebooks(lesson, students)):
        write_whole(notebook_in(folder / "submitted" / f"s{number:04}", lesson), text)
    return folder
