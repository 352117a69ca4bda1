"""Writing files so that neither a crash nor an overwrite loses anything."""

import io
import time
import uuid
import zipfile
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


def zipped(files: dict[str, bytes]) -> bytes:
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, content in files.items():
            member = zipfile.ZipInfo(name, time.localtime()[:6])
            member.external_attr = (0o100755 if content.startswith(b"#!") else 0o100644) << 16
            archive.writestr(member, content, zipfile.ZIP_DEFLATED, compresslevel=1)
    return packed.getvalue()


def write_zip(path: Path, files: dict[str, bytes]) -> None:
    write_whole(path, zipped(files))


def unused_name(folder: Path, like: Path) -> Path:
    """A free path in that folder, such as 02_padding.old-1.ipynb for 02_padding.ipynb."""
    folder.mkdir(parents=True, exist_ok=True)
    names = (folder / f"{like.stem}.old-{number}{like.suffix}" for number in count(1))
    return next(name for name in names if not name.exists())


def is_clutter(name: str) -> bool:
    """What editors and operating systems leave behind."""
    return name.startswith(".") or name in ("__MACOSX", "__pycache__", "Thumbs.db", "desktop.ini")
