"""PyTensor's configuration: what it is, even before PyTensor is imported, and what our models need it to be."""

import os
import sys
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

# PyMC sets this on import. It is for a C compiler, which we do not use.
_IRRELEVANT = "gcc__cxxflags"


def pytensor_settings() -> object:
    """All that sets the configuration: the flags, the files, and whatever a program has changed since."""
    names = os.environ.get("PYTENSORRC", f"~/.pytensorrc{os.pathsep}~/.pytensorrc.txt").split(os.pathsep)
    files = [Path(name).read_bytes() for name in map(os.path.expanduser, names) if _can_read(name)]
    return os.environ.get("PYTENSOR_FLAGS", ""), files, _changes() if "pytensor" in sys.modules else {}


def double_precision() -> Any:
    """A context in which graphs are float64, as kernels and the sampler are."""
    if "pytensor" not in sys.modules:
        _import_pytensor()
    return sys.modules["pytensor"].config.change_flags(floatX="float64")


def _can_read(file: str) -> bool:
    return os.access(file, os.R_OK) and Path(file).is_file()


def _changes() -> dict[str, str]:
    from pytensor import config
    from pytensor.configparser import _create_default_config

    stated, changes = _create_default_config(), {}
    for name, setting in config._config_var_dict.items():
        if setting.mutable and not callable(setting.default) and name != _IRRELEVANT:
            try:
                first = stated.fetch_val_for_key(name)
            except KeyError:
                first = setting.default
            if setting.apply(first) != getattr(config, name):
                changes[name] = repr(getattr(config, name))
    return changes


def _import_pytensor() -> None:
    """The import fails unless it can write to a folder in the user's home, which we have no use for."""
    flags, folder = os.environ.get("PYTENSOR_FLAGS", ""), Path.home() / ".pytensor"
    if not os.access(folder if folder.exists() else folder.parent, os.W_OK):
        os.environ["PYTENSOR_FLAGS"] = f"base_compiledir='{_scratch().name}',{flags}"
    try:
        import pytensor  # noqa: F401
    finally:
        os.environ["PYTENSOR_FLAGS"] = flags


@cache
def _scratch() -> TemporaryDirectory[str]:
    return TemporaryDirectory(prefix="bayesmdp-")
