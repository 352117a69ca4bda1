"""Installed among IPython's start-up files, so that even a lesson's first cell gets advice."""


def _attend_to_lessons() -> None:
    from importlib import import_module
    from pathlib import Path

    folder = Path.cwd().name
    if Path(f"{folder}.ipynb").exists() and (folder[:2].isdigit() or Path(".starter").exists()):
        import_module("grader")


_attend_to_lessons()
del _attend_to_lessons
