"""The command that builds the website."""

from pathlib import Path

from grader.authoring.site import build_site


def site(output: Path) -> None:
    build_site(output)
    print(f"The site is in {output}. Open {output / 'index.html'}, or put the folder on any host.")
