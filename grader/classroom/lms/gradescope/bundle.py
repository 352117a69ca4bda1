"""The autograder's zip: this very package, one lesson, and a secret of its own."""

import base64
import hmac
import json
import re
from importlib import metadata
from pathlib import Path

from grader.classroom.template import Template

PRIVATE = "private"
_HERE = Path(__file__).parent
_PACKAGE = _HERE.parents[2]


def autograder_files(template: Template, secret: bytes) -> dict[str, bytes]:
    files = {name: (_HERE / name).read_bytes() for name in ("setup.sh", "run_autograder")}
    for path in sorted(_PACKAGE.rglob("*")):
        name = path.relative_to(_PACKAGE)
        if path.is_file() and not {"shipped", "__pycache__"} & set(name.parts):
            files[f"package/grader/{name.as_posix()}"] = path.read_bytes()
    # The versions that the instructor has, so that marks agree with theirs.
    needs = (need for need in metadata.requires("mind-the-pad") or () if "extra ==" not in need)
    names = (re.split(r"[^\w-]", need)[0] for need in needs)
    pins = (f"{name}=={metadata.version(name).partition('+')[0]}\n" for name in names)
    files["requirements.txt"] = "".join(pins).encode()
    beside = {name: base64.b64encode(content).decode() for name, content in template.files.items()}
    files[f"{PRIVATE}/lesson.json"] = json.dumps({**vars(template), "files": beside}).encode()
    files[f"{PRIVATE}/seed"] = (
        hmac.digest(secret, b"Gradescope autograder", "sha256").hex().encode()
    )
    return files


def read_bundle(source: Path) -> tuple[Template, bytes]:
    saved = json.loads((source / PRIVATE / "lesson.json").read_bytes())
    saved["files"] = {name: base64.b64decode(text) for name, text in saved["files"].items()}
    return Template(**saved), (source / PRIVATE / "seed").read_bytes()
