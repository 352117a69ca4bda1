"""The commands for students."""

from pathlib import Path

from grader.base.course import find_lesson, notebook_in
from grader.base.errors import UserError
from grader.student import workspace

_UPDATE = "Some lessons have a newer version. Run `mindthepad update`, which keeps your work."


def start(folder: Path | None, no_browser: bool) -> None:
    folder = workspace.folder_meant(folder)
    if added := workspace.add_missing_lessons(folder):
        print(f"Copied {len(added)} of the lessons to {folder}.")
    if any(state.is_behind for state in _states(folder)):
        print(_UPDATE)
    print("Opening the course's home page. To stop it, press Ctrl-C here twice.", flush=True)

    from grader.student.lab import launch

    launch(folder, browser=not no_browser)


def progress(folder: Path | None) -> None:
    folder = existing_folder(folder)
    states = _states(folder)
    for state in states:
        remark = state.problem or ("done" if state.finished else "")
        total = len(state.solved) + len(state.unsolved)
        print(f"{state.lesson:<18}{len(state.solved):>2} of {total:<2}  {remark}".rstrip())
    if coming := workspace.coming_next(states):
        print(f"\nNext: {coming.unsolved[0]}, in {notebook_in(folder, coming.lesson)}")
    else:
        print("\nEvery exercise is solved.")


def reset(lesson: str, folder: Path | None) -> None:
    folder = existing_folder(folder)
    lesson = find_lesson(lesson, workspace.lessons_for(folder))
    if kept := workspace.reset_lesson(lesson, folder):
        print(f"Your old notebook is now {kept}.")
    print(f"{notebook_in(folder, lesson)} is a fresh starter.")


def _states(folder: Path) -> list[workspace.Progress]:
    return [workspace.progress_in(lesson, folder) for lesson in workspace.lessons_for(folder)]


def existing_folder(given: Path | None) -> Path:
    if not (folder := workspace.folder_meant(given)).is_dir():
        raise UserError(f"There is no folder {folder}. `mindthepad start` makes it.")
    return folder
