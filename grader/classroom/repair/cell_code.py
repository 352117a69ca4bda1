"""What can be told from a cell's code without running it."""

import re
import symtable
import warnings
from functools import lru_cache

_LONGEST_READ = 200_000
_MAGIC = re.compile(r"^([ \t]*)(?:%+[a-z]|![^=]|\?|[\w.]+\?+$).*", re.MULTILINE)
_FENCED = re.compile(r"^```[a-z3]*\n(.*?)^```", re.MULTILINE | re.DOTALL)


@lru_cache(maxsize=2048)
def bound_names(source: str) -> frozenset[str]:
    """The names that the code defines for the notebook. None, if it is not Python."""
    if len(source) > _LONGEST_READ:
        return frozenset()
    try:
        with warnings.catch_warnings(action="ignore"):
            table = symtable.symtable(_MAGIC.sub(r"\1pass", source.lstrip()), "cell", "exec")
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return frozenset()
    symbols = table.get_symbols()
    return frozenset(s.get_name() for s in symbols if s.is_assigned() or s.is_imported())


def unfenced(text: str) -> str:
    """The code in a Markdown cell: its fenced blocks, or all of it if it has none."""
    return "".join(_FENCED.findall(text[:_LONGEST_READ])) or text
