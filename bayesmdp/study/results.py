"""Results as files in a folder."""

import os
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from pathlib import Path

from bayesmdp.core.atomic import PathLike, atomic_path
from bayesmdp.core.errors import InputError

_RESULTS = ("fit.nc", "report.html", "summary.png", "policies.csv")


def check_folder(folder: PathLike, *, overwrite: bool) -> None:
    """Refuse, before any work is done, a folder that cannot take results or already holds some."""
    folder = Path(folder)
    nearest = next(place for place in (folder, *folder.absolute().parents) if os.path.lexists(place))
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise InputError(
            f"Cannot write results into {folder}: {nearest} is not a folder that you can write to."
        )
    taken = [name for name in _RESULTS if (folder / name).exists()]
    if taken and not overwrite:
        raise InputError(
            f"{folder} already holds {taken[0]}. Choose another folder, or replace the earlier results with "
            "--overwrite (in Python, overwrite=True)."
        )


def save_results(
    files: Mapping[str, Callable[[], bytes]], folder: PathLike, *, overwrite: bool
) -> list[Path]:
    """Write every file before any replaces an earlier one, so that a failure leaves the old results whole."""
    folder = Path(folder)
    check_folder(folder, overwrite=overwrite)
    contents = {name: content() for name, content in files.items()}
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot make the folder {folder}: {error.strerror}.") from error
    with ExitStack() as pending:
        for name, content in contents.items():
            pending.enter_context(atomic_path(folder / name)).write_bytes(content)
    return [folder / name for name in files]
