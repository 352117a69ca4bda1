"""Tells a user's own code from a library's."""

import os
import sysconfig
from functools import cache
from pathlib import Path

_FOLDERS = (sysconfig.get_path("stdlib"), Path(__file__).parents[1])
_PREFIXES = ("<frozen ", *(f"{folder}{os.sep}" for folder in _FOLDERS))


@cache
def is_own(file: str) -> bool:
    is_installed = not {"site-packages", "dist-packages"}.isdisjoint(Path(file).parts)
    return not is_installed and not file.startswith(_PREFIXES)
