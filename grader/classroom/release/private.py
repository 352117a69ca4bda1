"""Puts a record of the private exercises in their place, by whichever route a lesson goes out."""

import tempfile
from dataclasses import replace
from pathlib import Path

from grader.base.course import PRIVATE_EXERCISES
from grader.base.errors import UserError
from grader.base.files import write_whole
from grader.classroom.template import Template


def with_recording(template: Template) -> Template:
    """Raises UserError if anything that students get would give away a private answer."""
    if PRIVATE_EXERCISES not in template.private.withheld:
        return template
    from grader.classroom.release.recorder import Recorder  # other lessons need no torch here

    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch).resolve() / template.lesson
        for name, content in template.files.items():
            write_whole(folder / name, content)
        try:
            recorder = Recorder(folder, template.private)
        except UserError as error:
            raise UserError(str(error).replace(str(folder), template.lesson)) from error
        recording = recorder.for_students(template.holds_back)
        copies = recorder.copies(keys=template.holds_back)
    for name in sorted(set(copies) - set(template.unreleased)):
        raise UserError(
            f"{template.lesson}/{name} holds an answer from {PRIVATE_EXERCISES}, "
            "so it cannot go to students. Move it out."
        )
    files = {name: content for name, content in template.files.items() if name not in copies}
    unreleased = [name for name in template.unreleased if name not in copies]
    return replace(template, files=files, unreleased=unreleased, recording=recording.decode())


def files_for_students(template: Template) -> dict[str, bytes]:
    """Those beside the notebooks. The template has been through `with_recording`."""
    kept_back = {*template.unreleased, *template.private.withheld}
    files = {name: content for name, content in template.files.items() if name not in kept_back}
    return files | ({PRIVATE_EXERCISES: template.recording.encode()} if template.recording else {})
