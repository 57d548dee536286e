"""Compiled models on disk. A missing, damaged or unwritable file costs only the time to compile."""

import hashlib
import os
import sys
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path

from platformdirs import user_cache_path

from bayesmdp.core.atomic import atomic_path
from bayesmdp.core.errors import InputError
from bayesmdp.native.recipe import Recipe

LIKELIHOOD_SOURCES = ("core", "filtering")

_PACKAGE = Path(__file__).resolve().parents[1]
_LIBRARIES = ("numba", "llvmlite", "numpy", "scipy", "pymc", "pytensor")
_MOST_FILES = 200
_CHECKSUM_BYTES = hashlib.sha256().digest_size


@cache
def source_digest(*parts: str) -> str:
    """A hash of these folders and files of the package."""
    digest = hashlib.sha256()
    for part in (_PACKAGE / name for name in parts):
        for file in sorted(part.rglob("*.py")) if part.is_dir() else [part]:
            digest.update(file.read_bytes())
    return digest.hexdigest()


def path_for(recipe: Recipe, processor: object) -> Path:
    """Where the model lies, as this source, these libraries and this processor would compile it."""
    identity = (
        recipe.key,
        source_digest(*LIKELIHOOD_SOURCES, "inference", "families"),
        [version(library) for library in _LIBRARIES],
        sys.version,
        processor,
    )
    folder = Path(os.environ.get("BAYESMDP_CACHE") or user_cache_path("bayesmdp"))
    return folder / f"{hashlib.sha256(repr(identity).encode()).hexdigest()}.model"


def load(path: Path) -> bytes | None:
    """What `store` wrote. Damaged machine code could do anything, so the checksum comes first."""
    try:
        stored = path.read_bytes()
    except OSError:
        return None
    checksum, content = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
    return content if hashlib.sha256(content).digest() == checksum else None


def store(path: Path, content: bytes) -> None:
    """Write `content`, and drop the oldest models when there are many."""
    with suppress(OSError, InputError):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with atomic_path(path) as scratch:
            scratch.write_bytes(hashlib.sha256(content).digest() + content)
        for old in sorted(path.parent.glob("?" * 64 + ".model"), key=os.path.getmtime)[:-_MOST_FILES]:
            old.unlink()
