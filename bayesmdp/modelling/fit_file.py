"""A fit as one netCDF file: ArviZ's groups, a group of records, and the settings as JSON attributes."""

import io
import json
from typing import Any

import pandas as pd
import xarray as xr

from bayesmdp import __version__
from bayesmdp.core.atomic import PathLike, atomic_path
from bayesmdp.core.errors import InputError
from bayesmdp.core.local_files import read_bytes
from bayesmdp.modelling.check import Check
from bayesmdp.modelling.fit import Fit
from bayesmdp.modelling.registry import named_family
from bayesmdp.records.records import Records

FORMAT_VERSION = 1


def save_fit(fit: Fit, path: PathLike) -> None:
    tree = fit.idata.copy()
    tree["records"] = fit.records.to_dataset()
    settings = {
        "family": fit.family.name,
        "options": fit.family.options(),
        "priors": {name: repr(prior) for name, prior in fit.family.priors.items()},
        "seed": fit.seed,
        "diagnosis": fit.diagnosis,
        "peaks": fit.peaks,
        "checks": [_check_as_json(check) for check in fit.checks],
        "decision": fit.settings,
    }
    tree.attrs = dict(tree.attrs) | {
        "bayesmdp_format": FORMAT_VERSION,
        "bayesmdp_version": __version__,
        "bayesmdp_settings": json.dumps(settings, default=lambda value: value.tolist()),
    }
    # Checksums make a damaged file fail on reading, where it would otherwise give wrong draws.
    checksums = {
        group.path: {
            name: {"fletcher32": True} for name, v in group.data_vars.items() if _is_numeric_array(v)
        }
        for group in tree.subtree
    }
    # HDF5 can crash the process when the disk fills, so it writes to memory.
    content = tree.to_netcdf(engine="h5netcdf", encoding=checksums)
    with atomic_path(path) as scratch:
        scratch.write_bytes(content)


def load_fit(path: PathLike) -> Fit:
    """The fit that `Fit.save` or `bayesmdp analyze` wrote."""
    content = read_bytes(path)
    try:
        with xr.open_datatree(io.BytesIO(content), engine="h5netcdf") as tree:
            return _as_fit(tree.load(), path)
    except InputError:
        raise
    except Exception as error:  # HDF5 reports damage under many types.
        raise InputError(
            f"{path} is damaged, or is not a saved fit. Fit the records again with `bayesmdp analyze`."
        ) from error


def _as_fit(tree: xr.DataTree, path: PathLike) -> Fit:
    if "bayesmdp_format" not in tree.attrs:
        raise InputError(f"{path} is a netCDF file, but not a fit that bayesmdp saved.")
    if (version := int(tree.attrs["bayesmdp_format"])) > FORMAT_VERSION:
        raise InputError(
            f"{path} has format {version}, from a newer bayesmdp. This one reads format {FORMAT_VERSION}: upgrade it."
        )
    settings = json.loads(tree.attrs["bayesmdp_settings"])
    idata = tree.drop_nodes("records")
    idata.attrs = {name: value for name, value in tree.attrs.items() if not str(name).startswith("bayesmdp_")}
    family = named_family(settings["family"], settings["options"], settings["priors"])
    return Fit(
        family=family,
        records=(family.records_type or Records).from_dataset(tree["records"].to_dataset()),
        idata=idata,
        diagnosis=settings["diagnosis"],
        peaks=settings["peaks"],
        seed=settings["seed"],
        checks=tuple(_check_from_json(**check) for check in settings["checks"]),
        settings=settings["decision"],
    )


def _is_numeric_array(variable: xr.DataArray) -> bool:
    return variable.dtype.kind in "fiu" and variable.ndim > 0 and variable.size > 0


def _check_as_json(check: Check) -> dict[str, Any]:
    table = None if check.table is None else check.table.to_dict(orient="tight")
    return {"name": check.name, "passed": bool(check.passed), "verdict": check.verdict, "table": table}


def _check_from_json(name: str, passed: bool, verdict: str, table: dict[str, Any] | None) -> Check:
    return Check(
        name, passed, verdict, None if table is None else pd.DataFrame.from_dict(table, orient="tight")
    )
