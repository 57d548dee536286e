"""The file of a fit: netCDF that ArviZ opens, sealed with a checksum of every byte."""

import hashlib
import io
import json
from collections.abc import Mapping
from typing import Any

import xarray as xr

from bayesmdp import __version__
from bayesmdp.core.atomic import PathLike
from bayesmdp.core.errors import InputError
from bayesmdp.core.local_files import read_bytes

FORMAT_VERSION = 2
_UNSEALED_FORMAT = 1
# HDF5 ignores what follows its own end, and may hang on damage, so the seal is read without it. The two marks are
# more than a disk's block apart, so that one fault cannot both hide the seal and harm what it covers.
_MARK = b"\nbayesmdp sha256\n"
_SEAL = _MARK + bytes(8192) + _MARK
_DIGEST_BYTES = 32


def fit_bytes(tree: xr.DataTree, settings: Mapping[str, Any]) -> bytes:
    """It is made in memory, since HDF5 can crash the process when a disk fills."""
    tree = tree.copy()
    tree.attrs = dict(tree.attrs) | {
        "bayesmdp_format": FORMAT_VERSION,
        "bayesmdp_version": __version__,
        "bayesmdp_settings": json.dumps(settings, default=lambda value: value.tolist()),
    }
    content = bytes(tree.to_netcdf(engine="h5netcdf")) + _SEAL
    return content + hashlib.sha256(content).digest()


def read_fit_file(path: PathLike) -> tuple[xr.DataTree, dict[str, Any]]:
    """The groups and the settings that `fit_bytes` was given."""
    content = read_bytes(path)
    is_sealed = _MARK in content[-len(_SEAL) - _DIGEST_BYTES :]
    if is_sealed and hashlib.sha256(content[:-_DIGEST_BYTES]).digest() != content[-_DIGEST_BYTES:]:
        raise damaged(path)
    try:
        with xr.open_datatree(io.BytesIO(content), engine="h5netcdf") as opened:
            tree = opened.load()
        version = int(tree.attrs.get("bayesmdp_format", 0))
        settings = json.loads(tree.attrs["bayesmdp_settings"]) if 0 < version <= FORMAT_VERSION else {}
    except Exception as error:  # HDF5 reports damage under many types.
        raise damaged(path) from error
    if not version:
        raise InputError(f"{path} is a netCDF file, but not a fit that bayesmdp saved.")
    if version > FORMAT_VERSION:
        raise InputError(
            f"{path} has format {version}, from a newer bayesmdp. This one reads format {FORMAT_VERSION}: upgrade it."
        )
    if version != _UNSEALED_FORMAT and not is_sealed:
        raise damaged(path)
    tree.attrs = {name: value for name, value in tree.attrs.items() if not str(name).startswith("bayesmdp_")}
    return tree, settings


def damaged(path: PathLike) -> InputError:
    return InputError(
        f"{path} is damaged, was changed by another program, or is not a saved fit. "
        "Fit the records again with `bayesmdp analyze`."
    )
