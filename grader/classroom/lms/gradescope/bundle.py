"""The autograder's zip: this very package, one lesson, and a secret of its own."""

import base64
import hmac
import json
import re
from collections.abc import Iterator
from dataclasses import asdict
from importlib import metadata
from pathlib import Path

from grader.classroom.running.limits import RunLimits
from grader.classroom.template import Part, Template

PRIVATE = "private"
_HERE = Path(__file__).parent
_PACKAGE = _HERE.parents[2]


def autograder_files(template: Template, limits: RunLimits, secret: bytes) -> dict[str, bytes]:
    files = {name: (_HERE / name).read_bytes() for name in ("setup.sh", "run_autograder")}
    for path in sorted(_PACKAGE.rglob("*")):
        name = path.relative_to(_PACKAGE)
        if path.is_file() and not {"shipped", "__pycache__"} & set(name.parts):
            files[f"package/grader/{name.as_posix()}"] = path.read_bytes()
    files["requirements.txt"] = "".join(f"{need}\n" for need in _requirements()).encode()
    beside = {name: base64.b64encode(content).decode() for name, content in template.files.items()}
    lesson = {"template": {**asdict(template), "files": beside}, "limits": asdict(limits)}
    files[f"{PRIVATE}/lesson.json"] = json.dumps(lesson).encode()
    files[f"{PRIVATE}/seed"] = (
        hmac.digest(secret, b"Gradescope autograder", "sha256").hex().encode()
    )
    return files


def _requirements() -> Iterator[str]:
    """pip takes the instructor's own versions, or the newest before them that its Python allows."""
    for need in metadata.requires("mind-the-pad") or ():
        if "extra ==" not in need:
            version = metadata.version(re.split(r"[^\w-]", need)[0]).partition("+")[0]
            yield f"{need},<={version}"


def read_bundle(source: Path) -> tuple[Template, RunLimits, bytes]:
    saved = json.loads((source / PRIVATE / "lesson.json").read_bytes())
    lesson = saved["template"]
    lesson["files"] = {name: base64.b64decode(text) for name, text in lesson["files"].items()}
    lesson["parts"] = [Part(**part) for part in lesson["parts"]]
    return (
        Template(**lesson),
        RunLimits(**saved["limits"]),
        (source / PRIVATE / "seed").read_bytes(),
    )
