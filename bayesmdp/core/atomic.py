"""Writes that leave either the whole new file or the old one."""

import os
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bayesmdp.core.errors import InputError

type PathLike = str | os.PathLike[str]


@contextmanager
def atomic_path(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path to write, which replaces `path` only if the block succeeds."""
    target = Path(path).resolve()
    mark = f"{zlib.crc32(os.fsencode(target.name)):08x}"
    scratch = target.with_name(f".{mark}{uuid.uuid4().hex[:24]}.partial{target.suffix}")
    try:
        for stale in target.parent.glob(f".{mark}{'?' * 24}.partial*"):  # Left by a run that was killed.
            stale.unlink(missing_ok=True)
        scratch.touch()
        try:
            yield scratch
            with scratch.open("rb+") as written:
                os.fsync(written.fileno())
            scratch.replace(target)
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error
