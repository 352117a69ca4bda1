"""Which of a lesson's files belong to its private exercises. Nothing is run to find out."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import PurePosixPath

from grader.base.course import PRIVATE_EXERCISES


@dataclass(frozen=True)
class LessonText:
    starter: str  # its code, as students have it
    solved: str  # with the model answers
    whole: str  # with the hidden tests and the prose too


@dataclass(frozen=True)
class PrivateFiles:
    withheld: list[str]  # neither students nor their code may have these
    shared: list[str]  # modules that the lesson itself uses too, so they must hold no answer
    given: list[str]  # those of them that students have
    lesson: LessonText

    @classmethod
    def among(
        cls, files: Mapping[str, bytes], unreleased: Collection[str], lesson: LessonText
    ) -> "PrivateFiles":
        private = private_among(files)
        others = {name: content for name, content in files.items() if name != PRIVATE_EXERCISES}
        used = _used_by(lesson.whole, others) if private else set()
        withheld = sorted(n for n in private - used if n.endswith(".py") or n in unreleased)
        shared = sorted(name for name in private & used if name.endswith(".py"))
        return cls(withheld, shared, [name for name in shared if name not in unreleased], lesson)


def private_among(files: Mapping[str, bytes]) -> set[str]:
    """The file of private exercises, and those that it imports or names."""
    if PRIVATE_EXERCISES not in files:
        return set()
    return {PRIVATE_EXERCISES} | _used_by(files[PRIVATE_EXERCISES].decode(errors="replace"), files)


def is_left_over(name: str, private: Collection[str]) -> bool:
    """Whether Python or an editor made that file from one of these."""
    stems = "|".join(re.escape(PurePosixPath(file).stem) for file in private)
    made = rf"\.?(?:{stems})(?:\..*pyc|-checkpoint\.\w+|\.\w+\.sw.)"
    return bool(private and re.fullmatch(made, PurePosixPath(name).name))


def _used_by(text: str, files: Mapping[str, bytes]) -> set[str]:
    found: set[str] = set()
    while more := {name for name in files.keys() - found if _is_named(name, text)}:
        found |= more
        text = "\n".join(files[n].decode(errors="replace") for n in more if n.endswith(".py"))
    return found


def _is_named(name: str, text: str) -> bool:
    path = PurePosixPath(name)
    if re.search(rf"(?<![\w.-]){re.escape(path.name)}\b", text):
        return True
    # A module may be imported by its package's name, or from a folder that was put on the path.
    module = "|".join(map(re.escape, {path.parts[0].removesuffix(".py"), path.stem}))
    importing = r"""(?:(?:^|[`;:])[ \t]*(?:from[ \t]+\.*|import[ \t]+(?:[\w. ]+,[ \t]*)*)"""
    importing += r"""|(?:import_module|__import__)\(\s*["'])"""
    return path.suffix == ".py" and bool(re.search(rf"{importing}(?:{module})\b", text, re.M))
