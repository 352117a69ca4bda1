"""Where a fault lies, when the run itself shows that and no edit is needed."""

import ast
import re
from typing import Any

from grader.explaining.edits import Edit
from grader.explaining.quoting import Pointer, operand_nodes, origin_of, raised_at
from grader.explaining.study import Study
from grader.tracing.recording import Place, Recording
from grader.tracing.values import Kind

_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


def pointer_to(study: Study, node: Any) -> Pointer:
    unit = study.recorder.unit_of[node]
    return Pointer(unit, study.units[unit].span(node), node.lineno)


def cause_of_error(study: Study) -> tuple[list[Pointer], str]:
    if not (raised := raised_at(study)):
        return [], ""
    unit, node = raised
    if isinstance(node, ast.Name):
        return [pointer_to(study, node)], ""
    for operand in operand_nodes(study):
        kind, origin = study.recording.seen[operand].kind, origin_of(study, operand)
        is_made = isinstance(operand, ast.Name) and origin and not origin.is_entry
        if origin and is_made and _is_refused(study, kind) and (value := _value_on(study, origin)):
            said = "None" if kind is Kind.NONE else f"a {kind}"
            line = node.lineno + study.units[unit].shift
            return [pointer_to(study, value)], f"This gives {said}, which line {line} cannot use."
    for keyword in getattr(node, "keywords", ()):
        if f"unexpected keyword argument {keyword.arg!r}" in str(study.error):
            return [pointer_to(study, keyword)], "The function has no argument of this name."
    if _uses_only_inputs(study, unit, node):
        return [pointer_to(study, node)], "The error is raised here, and no other line leads to it."
    return [], ""


def followed_back(study: Study, cures: list[Edit]) -> list[Edit]:
    """If one step cures an error where a value is made or where it is used, blame the first."""
    offending = {origin_of(study, node) for node in operand_nodes(study)}
    lines = ((edit, study.units[edit.unit].line_at(edit.span.start)) for edit in cures)
    making = [edit for edit, line in lines if Place(edit.unit, line) in offending]
    is_same_step = len({edit.step for edit in cures}) == 1 and cures[0].step
    return making if len(making) == 1 and is_same_step else cures


def _is_refused(study: Study, kind: Kind) -> bool:
    words = {Kind.NONE: "NoneType", Kind.TUPLE: "tuple|return_types|only integer tensors"}
    return kind in words and bool(re.search(words[kind], str(study.error)))


def _value_on(study: Study, place: Place) -> Any:
    nodes = ast.walk(study.units[place.unit].definition)
    setting = (node for node in nodes if isinstance(node, ast.Assign) and node.lineno == place.line)
    return next((n.value for n in setting if isinstance(n.targets[0], ast.Name)), None)


def _uses_only_inputs(study: Study, unit: int, node: Any) -> bool:
    set_at = study.recording.set_at
    names = {part.id for part in ast.walk(node) if isinstance(part, ast.Name)}
    origins = (set_at[unit, name] for name in names if (unit, name) in set_at)
    is_alone = len({place.unit for place in study.recording.made}) <= 1
    # A comprehension's variable is set by no line, and may come from any.
    stored = (n for n in ast.walk(study.units[unit].tree) if isinstance(n, ast.Name))
    unseen = {n.id for n in stored if isinstance(n.ctx, ast.Store) and (unit, n.id) not in set_at}
    return is_alone and not names & {"self", *unseen} and all(place.is_entry for place in origins)


def loops_over_rows(study: Study, few: Recording, many: Recording) -> list[Pointer]:
    """The loops that are entered as often for more rows, go round more often, and use floats."""

    def goes_round_more(loop: Any) -> bool:
        head = loop.generators[0].iter if isinstance(loop, _COMPREHENSIONS) else loop.iter
        inside = [node for node in ast.walk(loop) if many.runs[node] > few.runs[node]]
        return bool(inside) and many.runs[head] == few.runs[head]

    def uses_floats(loop: Any) -> bool:
        dtypes = (many.seen[node].dtype for node in ast.walk(loop) if node in many.seen)
        return any(dtype and dtype.is_floating_point for dtype in dtypes)

    nodes = study.recorder.nodes
    loops = [n for n in nodes if isinstance(n, (ast.For, *_COMPREHENSIONS)) and goes_round_more(n)]
    loops = list(filter(uses_floats, loops)) or loops
    return [pointer_to(study, loop.iter if isinstance(loop, ast.For) else loop) for loop in loops]
