"""The command for those who write lessons."""

from pathlib import Path

from grader.authoring import build as building
from grader.course import find_lesson


def build(lessons: list[str], check: bool) -> int:
    root = Path.cwd()
    known = building.source_lessons(root)
    chosen = [find_lesson(name, known) for name in lessons] or known
    if check:
        stale = [path for lesson in chosen for path in building.stale_files(root, lesson)]
        for path in stale:
            print(f"{path.relative_to(root)} is stale. Run `mindthepad build`.")
        if stale:
            return 1
    else:
        for lesson in chosen:
            for line in building.build(root, lesson, force=bool(lessons)):
                print(line, flush=True)
    print("The notebooks are up to date.")
    return 0
