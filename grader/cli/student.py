"""The commands for students."""

import os
from pathlib import Path

from grader.base.course import find_lesson, notebook_in
from grader.base.errors import UserError
from grader.student import workspace


def start(folder: Path, no_browser: bool) -> None:
    if added := workspace.add_missing_lessons(folder):
        print(f"Copied {len(added)} of the lessons to {folder}.")
    lessons = workspace.lessons_for(folder)
    unfinished = (name for name in lessons if not workspace.progress_in(name, folder).finished)
    lesson = next(unfinished, lessons[-1])
    print(f"Opening {lesson}. To stop JupyterLab, press Ctrl-C here twice.", flush=True)

    from jupyterlab.labapp import LabApp

    os.chdir(folder)
    options = [f"--LabApp.default_url=/lab/tree/{lesson}/{lesson}.ipynb", "--ServerApp.root_dir=."]
    if no_browser:
        options.append("--no-browser")
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        options.append("--allow-root")  # as in most containers
    LabApp.launch_instance(options)


def progress(folder: Path) -> None:
    _require(folder)
    states = [workspace.progress_in(lesson, folder) for lesson in workspace.lessons_for(folder)]
    for state in states:
        remark = state.problem or ("done" if state.finished else "")
        total = state.solved + len(state.unsolved)
        print(f"{state.lesson:<18}{state.solved:>2} of {total:<2}  {remark}".rstrip())
    if coming := next((state for state in states if state.unsolved), None):
        print(f"\nNext: {coming.unsolved[0]}, in {notebook_in(folder, coming.lesson)}")
    else:
        print("\nEvery exercise is solved.")


def reset(lesson: str, folder: Path) -> None:
    _require(folder)
    lesson = find_lesson(lesson, workspace.lessons_for(folder))
    if kept := workspace.reset_lesson(lesson, folder):
        print(f"Your old notebook is now {kept}.")
    print(f"{notebook_in(folder, lesson)} is a fresh starter. If it is open, close and reopen it.")


def _require(folder: Path) -> None:
    if not folder.is_dir():
        raise UserError(f"There is no folder {folder}. `mindthepad start` makes it.")
