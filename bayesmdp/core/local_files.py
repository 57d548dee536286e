"""Reading a user's file: only from the local disk, and only up to a stated size."""

import os
from pathlib import Path
from zipfile import ZipFile

from bayesmdp.core.atomic import PathLike
from bayesmdp.core.errors import InputError

MOST_BYTES = 500_000_000


def read_bytes(path: PathLike) -> bytes:
    """The contents of a local file, or a refusal that says why not."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"Expected the path of a file, not a {type(path).__name__}.")
    if "://" in str(path):
        raise InputError(f"{path} is an address, and only local files are read. Download it first.")
    try:
        with Path(path).expanduser().open("rb") as file:
            # A pipe has no size until it has been read.
            size = os.fstat(file.fileno()).st_size
            content = b"" if size > MOST_BYTES else file.read(size or MOST_BYTES + 1)
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}.") from error
    if max(size, len(content)) > MOST_BYTES:
        raise InputError(f"{path} is larger than the limit of {MOST_BYTES // 10**6} MB.")
    return content


def as_text(content: bytes, name: str) -> str:
    """UTF-8, UTF-16 or Windows text, with every line ended by a line feed."""
    from charset_normalizer import from_bytes

    # A sample of one character scores nothing, so the first encoding that decodes the whole file is taken.
    encodings = ["utf_8", "utf_16", "cp1252"]
    match = from_bytes(
        content, 1, 1, threshold=100, cp_isolation=encodings, preemptive_behaviour=False
    ).best()
    if match is None or "\0" in (text := str(match)):
        raise InputError(f"{name} is not a text file. Save it as UTF-8 text.")
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def unpacked_size(archive: ZipFile) -> int:
    return sum(part.file_size for part in archive.infolist())
