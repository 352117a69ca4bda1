"""How much of the code that a student sees only draws. Run it to see each lesson's share."""

from grader.base.cell_code import statements
from grader.base.course import STARTERS, lessons_in, notebook_in
from grader.base.notebooks import read_notebook


def lines_of(lesson):
    """Those that only draw, and all that are shown. Blank lines are not counted.

    A statement only draws if it uses `pictures`, or a function that draws, or if it makes a dict or
    a list of literals that only such statements use.
    """
    cells = read_notebook(notebook_in(STARTERS, lesson))["cells"]
    code = [cell for cell in cells if cell["cell_type"] == "code"]
    everything = [found for cell in code for found in statements(cell["source"])]
    painters = {"pictures"}
    for found in everything:
        if found.uses & painters and found.text.startswith("def "):
            painters |= found.binds

    def draws(found):
        users = [other for other in everything if other.uses & found.binds]
        is_style = not found.uses - {"words", "range"} and found.text.rstrip().endswith(("}", "]"))
        serves = is_style and users and all(other.uses & painters for other in users)
        return not found.is_import and bool(found.uses & painters or serves)

    shown = (c for c in code if not c["metadata"].get("jupyter", {}).get("source_hidden"))
    sizes = [
        (draws(found), sum(bool(line.strip()) for line in found.text.splitlines()))
        for cell in shown
        for found in statements(cell["source"])
    ]
    return sum(size for is_drawing, size in sizes if is_drawing), sum(size for _, size in sizes)


if __name__ == "__main__":
    for name in lessons_in(STARTERS):
        drawing, total = lines_of(name)
        print(f"{name}: {drawing} of {total}, {drawing / total:.0%}")
