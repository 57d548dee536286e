"""Hashes of the source that code is compiled from. Each is None if a file was edited while this process ran,
since the process may then hold either version."""

import re
import sys
import time
from collections.abc import Iterable
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any

PACKAGE = Path(__file__).resolve().parents[1]

_STARTED = time.time()
# A parser would take longer than loading the kernels does. A test holds that it would find the same.
_IMPORT = re.compile(rb"^(?:from|import) bayesmdp\b([\w.]*)(?: import (\([^)]*\)|.*))?", re.MULTILINE)
# It decides where code is kept, and not what the code is.
_BOOKKEEPING = PACKAGE / "native" / "kernel_cache.py"


def module_digest(file: str) -> str | None:
    """Of a module, and of all that importing it imports from the package."""
    try:
        return _digest(imported_files(Path(file).resolve()))
    except OSError:
        return None


def is_named(code: Any) -> bool:
    """Whether a function or class is the one that its module has under its name, as a closure is not."""
    found: Any = sys.modules.get(code.__module__)
    for name in code.__qualname__.split("."):
        found = getattr(found, name, None)
    return getattr(found, "py_func", found) is code


def is_built_in(code: Any) -> bool:
    return is_named(code) and code.__module__.startswith("bayesmdp.")


def function_identity(code: Any) -> tuple[str, str] | None:
    """What tells a function or class of this package from any other. None for a closure, or anyone else's."""
    digest = is_built_in(code) and module_digest(str(sys.modules[code.__module__].__file__))
    return (code.__qualname__, digest) if digest else None


def package_digest() -> str | None:
    try:
        return _digest(sorted(PACKAGE.rglob("*.py")))
    except OSError:
        return None


@cache
def imported_files(file: Path) -> list[Path]:
    files = [file]
    for known in files:
        files += [new for new in _imports(known) if new not in files and new != _BOOKKEEPING]
    return files


@cache
def _imports(file: Path) -> list[Path]:
    files = set()
    for module, names in _IMPORT.findall(file.read_bytes()):
        path = PACKAGE.joinpath(*module.decode().split("."))
        members = [path / name for name in re.findall(r"\w+", names.decode())] if path.is_dir() else []
        for found in [path, *members]:
            files.add(found / "__init__.py" if found.is_dir() else found.with_suffix(".py"))
    return sorted(filter(Path.is_file, files))


def _digest(files: Iterable[Path]) -> str | None:
    digest = sha256()
    for file in files:
        digest.update(_file_digest(file))
        if file.stat().st_ctime > _STARTED:
            return None
    return digest.hexdigest()


@cache
def _file_digest(file: Path) -> bytes:
    return sha256(file.read_bytes()).digest()
