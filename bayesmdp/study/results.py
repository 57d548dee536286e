"""An analysis as files in a folder."""

import dataclasses
import os
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from bayesmdp.core.atomic import PathLike, atomic_path
from bayesmdp.core.errors import InputError

if TYPE_CHECKING:
    from bayesmdp.study.analysis import Analysis

_FIT, _REPORT, _FIGURE, _TABLE = "fit.nc", "report.html", "summary.png", "policies.csv"


def check_folder(folder: PathLike, *, overwrite: bool) -> None:
    """Refuse, before any work is done, a folder that cannot take results or already holds some."""
    folder = Path(folder)
    nearest = next(place for place in (folder, *folder.absolute().parents) if os.path.lexists(place))
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise InputError(
            f"Cannot write results into {folder}: {nearest} is not a folder that you can write to."
        )
    taken = [name for name in (_FIT, _REPORT, _FIGURE, _TABLE) if (folder / name).exists()]
    if taken and not overwrite:
        raise InputError(
            f"{folder} already holds {taken[0]}. Choose another folder, or replace the earlier results with "
            "--overwrite (in Python, overwrite=True)."
        )


def save_results(analysis: Analysis, folder: PathLike, *, overwrite: bool) -> list[Path]:
    """Write every file before any replaces an earlier one, so that a failure leaves the old results whole."""
    from bayesmdp.records.writing import write_csv
    from bayesmdp.report.page import Report

    folder = Path(folder)
    check_folder(folder, overwrite=overwrite)
    report = Report(**{field.name: getattr(analysis, field.name) for field in dataclasses.fields(Report)})
    writers = {
        _FIT: analysis.fit.save,
        _REPORT: lambda path: path.write_text(report.html(), encoding="utf-8"),
        _FIGURE: lambda path: path.write_bytes(report.summary_png()),
        _TABLE: lambda path: write_csv(analysis.policy_table.rename_axis("policy").reset_index(), path),
    }
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot make the folder {folder}: {error.strerror}.") from error
    with ExitStack() as pending:
        for name, write in writers.items():
            write(pending.enter_context(atomic_path(folder / name)))
    return [folder / name for name in writers]
