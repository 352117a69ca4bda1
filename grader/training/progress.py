"""A progress bar in plain text."""

import time

_WIDTH = 24
_SECONDS_BETWEEN_DRAWS = 0.5


class ProgressBar:
    """Redraws one line on stdout. Notebooks show stderr as an error, and nbgrader scores it so."""

    def __init__(self, steps: int) -> None:
        self.steps = steps
        self.started = self.drawn = time.monotonic()

    def update(self, step: int, loss: float) -> None:
        now = time.monotonic()
        last = step == self.steps
        if not last and now - self.drawn < _SECONDS_BETWEEN_DRAWS:
            return
        self.drawn = now
        bar = "#" * (_WIDTH * step // self.steps)
        print(
            f"\r[{bar:.<{_WIDTH}}] step {step}/{self.steps}"
            f"  loss {loss:6.3f}  {now - self.started:.0f} s",
            end="\n" if last else "",
            flush=True,
        )
