"""The package's errors and warnings, and the checks of plain arguments."""

import math
import warnings
from numbers import Integral, Real
from pathlib import Path
from typing import Any


class InputError(ValueError):
    """Bad input. The message names the file, row, state or action, and the remedy."""


class SamplingError(RuntimeError):
    """A fit that cannot be trusted. The message holds the diagnosis."""

    # The last attempt's draws, for looking into the failure.
    posterior: Any = None


class ConvergenceWarning(UserWarning):
    """A computation stopped short of its tolerance. Its stated bounds still hold."""


def warn_short(message: str) -> None:
    """Give a `ConvergenceWarning` that points at the user's own line."""
    warnings.warn(message, ConvergenceWarning, skip_file_prefixes=(str(Path(__file__).parents[1]),))


def whole_number(name: str, value: object, *, least: int = 1, most: float = math.inf) -> int:
    """Return `value` as an int, or refuse it."""
    if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) <= most:
        span = f"of at least {least}" if most == math.inf else f"from {least} to {most:,}"
        raise InputError(f"{name} must be a whole number {span}, not {value!r}.")
    return int(value)


def number(name: str, value: object, *, least: float = -math.inf, most: float = math.inf) -> float:
    """Return `value` as a finite float, or refuse it."""
    if not isinstance(value, Real) or not math.isfinite(value) or not least <= float(value) <= most:
        span = f" from {least:g} to {most:g}" if most < math.inf else f" of at least {least:g}"
        raise InputError(f"{name} must be a finite number{span if least > -math.inf else ''}, not {value!r}.")
    return float(value)


def positive(name: str, value: object) -> float:
    """Return `value` as a finite float above zero, or refuse it."""
    if (checked := number(name, value)) <= 0:
        raise InputError(f"{name} must be above zero, not {value!r}.")
    return checked
