"""Finds the course's own demonstrations that marking need not run.

A check calls an answer on fresh inputs. So a demonstration can reach a mark only through a name
that the student's code reads, and a notebook that reads one such name is run whole. Any cell that
an instructor has written or edited is always run.
"""

from collections.abc import Iterable

from grader.base.cell_code import bound_names, statements, used_names, without_picture
from grader.base.course import STARTERS, notebook_in
from grader.base.notebooks import Cell, grading, is_example, read_notebook
from grader.classroom.template import Part

# By these, code can reach a name without spelling it out.
_INDIRECT = {"eval", "exec", "globals", "locals", "vars", "dir", "get_ipython", "__main__"}
_Link = tuple[frozenset[str], frozenset[str]]


class Shortcuts:
    def __init__(self, part: Part) -> None:
        self.given = part.given
        path = notebook_in(STARTERS, part.name)
        ours = (
            {cell["source"] for cell in read_notebook(path)["cells"]} if path.is_file() else set()
        )
        cells = [part.whole(c) for c in part.solved()["cells"] if c["cell_type"] == "code"]
        shown = {cell["source"] for cell in cells if is_example(cell)}
        optional = {cell["source"] for cell in cells if not grading(cell)} & ours - shown
        code = {text: without_picture(text) for text in optional}
        always = [cell["source"] for cell in cells if cell["source"] not in optional]

        found = [s for text in (*always, *code.values()) for s in statements(text)]
        data = {name for s in found if not s.is_import for name in s.binds}
        links = [(statement.binds, statement.uses & data) for statement in found]
        marked = _closure((used_names(text) & data for text in always if text not in shown), links)
        # What only uses a name may still change the thing that it names.
        kept = [
            text
            for text in code.values()
            if used_names(text) & (marked | _INDIRECT) or any(s.imports for s in statements(text))
        ]
        whole = [(bound_names(text), used_names(text) & data) for text in code.values()]
        needed = _closure([marked, *(used_names(text) & data for text in (*shown, *kept))], whole)
        # What to run in place of each demonstration.
        self.sources = {
            source: text if text in kept or bound_names(text) & needed else ""
            for source, text in code.items()
        }
        skipped = (code[source] for source, text in self.sources.items() if not text)
        touched = ((bound_names(text) | used_names(text)) & data for text in skipped)
        self.affected = _closure(touched, [(uses, binds) for binds, uses in links]) | _INDIRECT

    def for_notebook(self, cells: list[Cell]) -> dict[str, str]:
        code = (cell["source"] for cell in cells if cell["cell_type"] == "code")
        written = (found for text in code if text not in self.given for found in statements(text))
        reached = (found.uses | found.imports for found in written)
        return {} if any(names & self.affected for names in reached) else self.sources


def _closure(starts: Iterable[frozenset[str] | set[str]], links: list[_Link]) -> set[str]:
    """Those names, and all that a chain of links leads to from them."""
    names: set[str] = set().union(*starts)
    while more := {name for start, end in links if start & names for name in end} - names:
        names |= more
    return names
