"""Shows a message in a notebook, or prints it anywhere else."""

import sys

from grader.pictures import Picture, show
from grader.student.kernel import running_shell


def tell(message: Picture) -> None:
    if running_shell():
        show(message)
    else:
        encoding = sys.stdout.encoding or "utf-8"
        print(message.text.encode(encoding, "replace").decode(encoding))
