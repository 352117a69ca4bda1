"""IPython's shell with no kernel around it: it runs steps and keeps their output as text."""

import base64
import builtins
import io
import os
import re
import subprocess
import sys
import traceback
import warnings
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from IPython.core.displayhook import DisplayHook
from IPython.core.displaypub import DisplayPublisher
from IPython.core.error import StdinNotImplementedError, UsageError
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

from grader.classroom.running.job import Output
from grader.classroom.running.limits import RunLimits

# What a line can raise here though it ran for the student. The rest of its cell still runs.
_ACCIDENTS = (ImportError, OSError, EOFError, NameError, SystemExit, UsageError)
_NO_GPU = re.compile(r"\b(CUDA|NVIDIA|MPS)\b", re.IGNORECASE)
# An escape, a prompt, a first line that is blank or indented, or a magic with no % before it.
_MAY_BE_MAGIC = re.compile(
    r"^\s*([%!?,;/]|>>>|\.\.\.|In \[)|=\s*(\\\s*)?[%!]|\?|\A\s|\A\w+ +[^=\s].*\s*\Z", re.MULTILINE
)
_DESCRIPTORS = {"stdout": 1, "stderr": 2}
_MOST_CAPTURED = 100_000


class Outputs:
    """One step's outputs, cut off at the limits. Whether it failed is never cut off."""

    def __init__(self, limits: RunLimits) -> None:
        self.entries: list[tuple[str, list[str]]] = []
        self.characters = limits.cell_characters
        self.image_bytes = limits.cell_image_bytes

    def add(self, kind: str, text: str) -> None:
        if kind == Output.PNG:
            self.image_bytes -= len(text)
            if self.image_bytes >= 0:
                self.entries.append((kind, [text]))
        elif self.characters > 0 and text:
            self.characters -= len(text)
            if self.characters <= 0:
                text = f"{text[: len(text) + self.characters]}\n[The rest is not shown.]\n"
            if kind in _DESCRIPTORS and self.entries and self.entries[-1][0] == kind:
                self.entries[-1][1].append(text)
            else:
                self.entries.append((kind, [text]))
        elif text and kind != Output.STDOUT and all(kind != seen for seen, _ in self.entries):
            self.entries.append((kind, [text[:1000]]))

    def plain(self) -> list[tuple[str, str]]:
        return [(kind, "".join(parts)) for kind, parts in self.entries]


class _Stream(io.TextIOBase):
    encoding = "utf-8"

    def __init__(self, shell: "Shell", name: str) -> None:
        self.shell, self.name, self.process = shell, name, os.getpid()

    def write(self, text: str) -> int:
        if os.getpid() == self.process:
            self.shell.outputs.add(self.name, text)
        else:
            os.write(self.fileno(), text.encode(errors="replace"))
        return len(text)

    def fileno(self) -> int:
        return _DESCRIPTORS[self.name]

    def close(self) -> None:
        """Later cells still need it."""


class _Result(DisplayHook):
    def quiet(self) -> bool:
        shell: Any = self.shell
        return ";" in shell.source and bool(
            self.semicolon_at_end_of_expression(f"{shell.source}\n")
        )

    def write_output_prompt(self) -> None:
        """There is no console."""

    finish_displayhook = write_output_prompt

    def write_format_data(self, format_dict: Any, *_: Any, **__: Any) -> None:
        shell: Any = self.shell
        shell.keep(Output.RESULT, format_dict)


class _Display(DisplayPublisher):
    def publish(self, data: Any, *_: Any, **__: Any) -> None:
        shell: Any = self.shell
        shell.keep(Output.DISPLAY, data)

    def clear_output(self, wait: bool = False) -> None:
        shell: Any = self.shell
        shell.outputs.entries = [
            entry for entry in shell.outputs.entries if entry[0] == Output.ERROR
        ]


class Shell(InteractiveShell):
    displayhook_class = _Result
    display_pub_class = _Display

    outputs: Outputs
    source = ""
    captured: tuple[tuple[str, int], ...] = ()
    keeps_history = True  # for tests that read `In` or `_i`
    forgiving = has_forgiven = asked = False
    # Told of each top-level statement. If it returns a cause, the statement is not run.
    before_statement: Callable[[], str | None] = staticmethod(lambda: None)

    @classmethod
    def make(cls) -> "Shell":
        config = Config()
        config.HistoryManager.enabled = False
        config.DisplayFormatter.active_types = ["text/plain", "image/png"]
        shell = cls.instance(config=config, colors="nocolor")
        shell.outputs = Outputs(RunLimits())
        return shell

    def take_over_streams(self) -> None:
        sys.stdout, sys.stderr = _Stream(self, "stdout"), _Stream(self, "stderr")
        warnings.showwarning = self._show_warning

    def capture_descriptors(self, folder: Path) -> None:
        """For what programs, workers and C code print."""
        flags = os.O_RDWR | os.O_CREAT | os.O_APPEND
        self.captured = tuple((name, os.open(folder / name, flags, 0o600)) for name in _DESCRIPTORS)
        for name, file in self.captured:
            os.dup2(file, _DESCRIPTORS[name])

    def _take_captured(self) -> None:
        for name, file in self.captured:
            with suppress(OSError):
                if os.lseek(file, 0, os.SEEK_END):
                    os.lseek(file, 0, os.SEEK_SET)
                    self.outputs.add(name, os.read(file, _MOST_CAPTURED).decode(errors="replace"))
                    os.ftruncate(file, 0)

    def _show_warning(self, message: Any, category: Any, *_: Any, **__: Any) -> None:
        self.outputs.add(Output.WARNING, f"{category.__name__}: {message}\n")

    def run_step(self, source: str, limits: RunLimits, *, forgiving: bool) -> Outputs:
        self.outputs, self.forgiving = Outputs(limits), forgiving
        self.source, self.has_forgiven = source, False
        builtins.input = self._input
        result = self.run_cell(source, store_history=self.keeps_history)
        self._take_captured()
        if not result.success and all(kind != Output.ERROR for kind, _ in self.outputs.entries):
            self.outputs.add(Output.ERROR, repr(result.error_before_exec or result.error_in_exec))
        return self.outputs

    def transform_cell(self, raw_cell: str) -> str:
        """Looking for magics takes longer than running most cells, and plain Python has none."""
        is_one_word = "(" not in raw_cell and "=" not in raw_cell  # such as `ls`
        if is_one_word or self.input_transformers_post or _MAY_BE_MAGIC.search(raw_cell):
            return super().transform_cell(raw_cell)
        return f"{raw_cell}\n"

    def should_run_async(self, raw_cell: str, **options: Any) -> bool:
        may_wait = "await" in raw_cell or "async" in raw_cell
        return may_wait and super().should_run_async(raw_cell, **options)

    def _format_exception_for_storage(self, *_: Any, **__: Any) -> dict[str, Any]:
        """IPython's history would spend 60 ms on each traceback."""
        return {}

    async def run_code(self, code_obj: Any, result: Any = None, *, async_: bool = False) -> bool:
        """Returns whether the rest of the cell is given up."""
        if cause := self.before_statement():
            self.outputs.add(Output.ERROR, f"Stopped: this code {cause}.")
            self.has_forgiven |= self.forgiving
            return not self.forgiving
        process, self.asked = os.getpid(), False
        failed = await super().run_code(code_obj, result, async_=async_)
        if os.getpid() != process:
            os._exit(0)  # a fork of the student's must not finish the notebook too
        error = result.error_in_exec if result else None
        accident = self.asked or isinstance(error, _ACCIDENTS) or _NO_GPU.search(repr(error))
        forgiven = self.forgiving and bool(accident)
        self.has_forgiven |= forgiven
        return failed and not forgiven

    def keep(self, kind: str, data: dict[str, Any]) -> None:
        self._take_captured()
        if image := data.get("image/png"):
            self.outputs.add(
                Output.PNG, image if isinstance(image, str) else base64.b64encode(image).decode()
            )
        else:
            self.outputs.add(kind, str(data.get("text/plain", "")))

    def showtraceback(self, exc_tuple: Any = None, *_: Any, **__: Any) -> None:
        kind, error, frames = exc_tuple or sys.exc_info()
        own = (f for f in traceback.extract_tb(frames) if f.filename.startswith("<ipython"))
        lines = [f"    {frame.line}\n" for frame in own][-5:]
        self.outputs.add(
            Output.ERROR, "".join([*lines, *traceback.format_exception_only(kind, error)])
        )

    def showsyntaxerror(self, *_: Any, **__: Any) -> None:
        self.showtraceback()

    showindentationerror = showsyntaxerror

    def _showtraceback(self, etype: Any, evalue: Any, stb: list[str]) -> None:
        self.outputs.add(Output.ERROR, "\n".join(stb))

    def _input(self, prompt: object = "") -> str:
        if not self.forgiving:
            raise StdinNotImplementedError("There is no one to answer input() during grading.")
        self.asked = True
        print(prompt)
        return ""

    def system(self, command: str) -> None:
        finished = subprocess.run(
            self.var_expand(command, depth=1),
            shell=True,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
        )
        print(finished.stdout, end="")
        self.user_ns["_exit_code"] = finished.returncode

    def ask_exit(self) -> None:
        """`exit()` ends nothing."""

    def enable_gui(self, gui: Any = None) -> None:
        """`%matplotlib` needs no event loop."""
