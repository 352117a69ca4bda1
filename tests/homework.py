"""An nbgrader course that is not ours: two notebooks, a module, data, and no `grader`."""

import copy

import nbformat
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

NAME = "hw1"
CONFIG = """\
c = get_config()
c.CourseDirectory.course_id = "other"
c.CourseDirectory.source_directory = "masters"
c.CourseDirectory.submitted_directory = "inbox"
c.CourseDirectory.ignore = [".ipynb_checkpoints", "__pycache__", "*.local"]
c.Autograde.exclude_overwriting = {"hw1": ["model.py"]}
c.ExecutePreprocessor.timeout = 20
c.IgnorePattern.enabled = True
c.IgnorePattern.pattern = "harmless"
c.LateSubmissionPlugin.penalty_method = "zero"
c.MindThePad.readable = ["shared"]
"""
FILES = {
    "model.py": "def predict(x):\n    raise NotImplementedError\n",
    "tools.py": "def square(x):\n    return x * x\n",
    "data/numbers.csv": "1,2,3,4\n",
    "count.sh": "#!/bin/sh\ntr , '\\n' < data/numbers.csv | wc -l\n",
}


def graded(cell, name, **marking):
    defaults = {"grade": False, "solution": False, "locked": False, "schema_version": 3}
    cell.metadata.nbgrader = {**defaults, "grade_id": name, **marking}
    return cell


def answer(name, source):
    return graded(
        new_code_cell(f"### BEGIN SOLUTION\n{source}\n### END SOLUTION"), name, solution=True
    )


def check(name, source, points=1):
    return graded(new_code_cell(source), name, grade=True, locked=True, points=points)


def hidden(source):
    return f"\n### BEGIN HIDDEN TESTS\n{source}\n### END HIDDEN TESTS"


BASICS = [
    new_markdown_cell("# Basics"),
    new_code_cell("%matplotlib inline\nimport sys, subprocess\nimport numpy as np\nscale = 2"),
    answer("load", "v = np.loadtxt('data/numbers.csv', delimiter=',')\nv = v / v.sum()"),
    check("loaded", "assert len(v) == 4" + hidden("total = v.sum()\nassert abs(total - 1) < 1e-9")),
    check("after-hidden", "assert total > 0"),
    answer("scaled", "def scaled(x):\n    return scale * x"),
    check("partial", "sum(scaled(x) == 2 * x for x in (0, 1, 2, -1)) * 0.75", 3),
    check("quiet", "%time y = scaled(2)\nassert y == 4\n0;"),
    check("noisy", "print('harmless', file=sys.stderr)\nassert scaled(1) == 2"),
    check("underscore", "assert _ > 0"),
    check("module", "from model import predict\nassert predict(3) == 4"),
    check("given-module", "import tools\nassert tools.square(3) == 9"),
    answer("shell", "lines = !./count.sh\ncount = int(lines[0])"),
    check("counted", "assert count == 4"),
    answer("script", "open('made.py', 'w').write('print(6 * 7)')"),
    check("program", "assert subprocess.check_output([sys.executable, 'made.py']) == b'42\\n'"),
    check("bash", "%%bash\ntest -f made.py && cp -p made.py copy.py && chmod +x copy.py"),
    answer("plot", "import matplotlib.pyplot as plt\nfigure, axes = plt.subplots()\naxes.plot(v)"),
    check("plotted", "assert len(axes.lines) == 1\nfigure"),
    answer(
        "table", "import sqlite3\ndb = sqlite3.connect('a.db')\ndb.execute('create table t(a)')"
    ),
    check("stored", "db.execute('insert into t values (1)')\ndb.commit()"),
    check("shared", "assert open('../../../shared/big.txt').read() == 'big'"),
    check("ignored", "import os\nassert not os.path.exists('my.local')"),
    new_markdown_cell("Why?"),
    graded(new_markdown_cell("Because."), "why", grade=True, solution=True, points=2),
    graded(new_markdown_cell("Be tidy."), "tidy", task=True, locked=True, points=1),
]
POOLS = """\
import concurrent.futures, multiprocessing, tools
with multiprocessing.Pool(2) as pool:
    squares = pool.map(tools.square, range(4))
with multiprocessing.get_context("spawn").Pool(1) as pool:
    spawned = pool.map(tools.square, range(4))
with concurrent.futures.ProcessPoolExecutor(2) as pool:
    futures = list(pool.map(tools.square, range(4)))
counter = multiprocessing.Value("i", 0)
def count(shared):
    with counter.get_lock():
        counter.value += 1
    shared.append(1)
with multiprocessing.Manager() as manager:
    shared = manager.list()
    workers = [multiprocessing.Process(target=count, args=(shared,)) for _ in range(2)]
    [worker.start() for worker in workers]
    [worker.join() for worker in workers]
    managed = list(shared)"""
TRAINING = """\
torch.manual_seed(0)
x = torch.linspace(-1, 1, 64)[:, None]
loader = DataLoader(TensorDataset(x, 3 * x), batch_size=16, shuffle=True, num_workers=2)
net = torch.nn.Linear(1, 1)
for epoch in range(6):
    for inputs, targets in loader:
        (net(inputs) - targets).square().mean().backward()
        with torch.no_grad():
            for weight in net.parameters():
                weight -= 0.5 * weight.grad
        net.zero_grad()"""
WORKERS = [
    new_code_cell("import torch\nfrom torch.utils.data import DataLoader, TensorDataset"),
    check("left-behind", "assert open('made.py').read()"),
    answer("pools", POOLS),
    check("pooled", "assert squares == spawned == futures == [0, 1, 4, 9]", 2),
    check("managed", "assert counter.value == 2 and managed == [1, 1]"),
    answer("train", TRAINING),
    check("trained", "assert abs(net.weight.item() - 3) < 0.1", 4),
]
NOTEBOOKS = {"a basics": BASICS, "b_workers": WORKERS}


def save(path, cells):
    kernel = {"name": "python3", "language": "python", "display_name": "Python 3"}
    path.parent.mkdir(parents=True, exist_ok=True)
    nbformat.write(new_notebook(cells=cells, metadata={"kernelspec": kernel}), path)


def make_course(root, notebooks=NOTEBOOKS):
    files = {f"masters/{NAME}/{name}": text for name, text in FILES.items()}
    for name, text in {**files, "nbgrader_config.py": CONFIG, "shared/big.txt": "big"}.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
        (root / name).chmod(0o755)
    for name, cells in notebooks.items():
        save(root / "masters" / NAME / f"{name}.ipynb", cells)


def hand_in(root, student, notebooks=tuple(NOTEBOOKS), files=(), edit=None, **changed):
    """The released notebooks with the model answers, but for those that are changed."""
    folder = root / "inbox" / student / NAME
    for name in notebooks:
        model = nbformat.read(root / "masters" / NAME / f"{name}.ipynb", 4).cells
        cells = copy.deepcopy(nbformat.read(root / "release" / NAME / f"{name}.ipynb", 4).cells)
        for cell, solved in zip(cells, model, strict=True):
            if (marking := cell.metadata.get("nbgrader", {})).get("solution"):
                cell.source = changed.get(marking["grade_id"], solved.source) or cell.source
        save(folder / f"{name}.ipynb", edit(cells) if edit else cells)
    for name, text in {"model.py": "def predict(x):\n    return x + 1\n", **dict(files)}.items():
        (folder / name).write_text(text)
