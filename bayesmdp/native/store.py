"""Compiled code on disk. A missing, damaged or unwritable file costs only the time to compile."""

import os
from contextlib import suppress
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

_CHECKSUM_BYTES = sha256().digest_size


@dataclass(frozen=True)
class Store:
    """A folder that keeps the `most` files last used. A key is anything whose `repr` says all about the content."""

    folder: Path
    suffix: str
    most: int

    def load(self, key: object) -> bytes | None:
        """Damaged machine code could do anything, so the checksum comes first. It catches half a write too."""
        path = self._path(key)
        try:
            stored = path.read_bytes()
        except OSError:
            return None
        with suppress(OSError):
            os.utime(path)
        content = stored[_CHECKSUM_BYTES:]
        return content if stored[:_CHECKSUM_BYTES] == _checksum(path, content) else None

    def save(self, key: object, content: bytes) -> None:
        path = self._path(key)
        with suppress(OSError):
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            path.write_bytes(_checksum(path, content) + content)
            if len(files := list(self.folder.glob("?" * len(path.stem) + self.suffix))) > self.most:
                for old in sorted(files, key=os.path.getmtime)[: -self.most]:
                    old.unlink()

    def _path(self, key: object) -> Path:
        return self.folder / (sha256(repr(key).encode()).hexdigest() + self.suffix)


def _checksum(path: Path, content: bytes) -> bytes:
    return sha256(path.name.encode() + content).digest()


def numba_settings() -> list[tuple[str, str]]:
    """The environment's settings that may change what Numba compiles."""
    harmless = ("NUMBA_CACHE_DIR", "NUMBA_NUM_THREADS")
    return sorted(
        item for item in os.environ.items() if item[0].startswith("NUMBA_") and item[0] not in harmless
    )
