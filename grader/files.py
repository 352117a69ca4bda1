"""Writing files so that neither a crash nor an overwrite loses anything."""

import uuid
from itertools import count
from pathlib import Path


def write_whole(path: Path, content: str | bytes) -> None:
    """Readers see the old file or the new one, never a part."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}.draft")
    try:
        # Students' text can hold lone surrogates, which UTF-8 cannot.
        draft.write_bytes(content.encode(errors="replace") if isinstance(content, str) else content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def unused_name(folder: Path, like: Path) -> Path:
    """A free path in that folder, such as 02_padding.old-1.ipynb for 02_padding.ipynb."""
    folder.mkdir(parents=True, exist_ok=True)
    names = (folder / f"{like.stem}.old-{number}{like.suffix}" for number in count(1))
    return next(name for name in names if not name.exists())
