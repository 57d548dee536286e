"""Options that several commands share."""

import json
import tomllib
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from bayesmdp.core.errors import InputError

Json = Annotated[bool, Parameter(help="Print one JSON object instead of text.")]
Seed = Annotated[int | None, Parameter(help="The same seed gives the same result.")]
Overwrite = Annotated[bool, Parameter(help="Replace earlier results.")]
Folder = Annotated[Path | None, Parameter(help="A folder for the results, which include report.html.")]
Model = Annotated[str | None, Parameter(help="lake, run, stock, tabular or a study file ending in .toml.")]
Options = Annotated[list[str] | None, Parameter(help="An option of the model, such as levels=3. Repeatable.")]
Policies = Annotated[
    list[str] | None, Parameter(help="A rule to add to the comparison, such as 'Threshold(0.3)'. Repeatable.")
]
Scheduler = Annotated[str | None, Parameter(help="The address of a Dask scheduler, to share out the work.")]
# Filled in by `main` with the whole command line, which a report repeats.
Arguments = Annotated[Sequence[str], Parameter(parse=False)]


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Costs:
    """What the decision needs, and the records cannot say.

    Attributes:
        switch_cost: For a lake: the cost of a move, in fish.
        effort_cost: For a run: the cost of fishing for one step, in fish.
        effort: The effort of one step, in the unit of the records. By default the usual one.
        date: For a lake or a run with a season: the first planned day, such as 2020-04-01.
        horizon: The number of steps over which policies are compared.
        discount: The weight of the next step's reward.
        set: Any other setting of the decision, such as most_risk=0.1. Repeatable.
    """

    switch_cost: float | None = None
    effort_cost: float | None = None
    effort: float | None = None
    date: str | None = None
    horizon: int | None = None
    discount: float | None = None
    set: list[str] | None = None

    def given(self) -> dict[str, Any]:
        named = {name: value for name, value in vars(self).items() if name != "set" and value is not None}
        return values_by_name("--set", self.set) | named


NO_COSTS = Costs()


def check_new_file(path: Path | None, overwrite: bool) -> None:
    if path is not None and path.exists() and not overwrite:
        raise InputError(f"{path} already exists. Choose another name, or replace it with --overwrite.")


def texts_by_name(option: str, pairs: Sequence[str] | None) -> dict[str, str]:
    """What repeated NAME=VALUE options say."""
    texts = {}
    for pair in pairs or ():
        name, equals, text = (part.strip() for part in pair.partition("="))
        if not (name and equals):
            raise InputError(f"{option} takes NAME=VALUE, not {pair!r}.")
        if name in texts:
            raise InputError(f"{option} gives {name} twice.")
        texts[name] = text
    return texts


def values_by_name(option: str, pairs: Sequence[str] | None) -> dict[str, Any]:
    """The same, with values read as in a study file. Text needs no quotes."""
    return {name.replace("-", "_"): _value(text) for name, text in texts_by_name(option, pairs).items()}


def _value(text: str) -> Any:
    try:
        value = tomllib.loads(f"value = {text.lower() if text in ('True', 'False') else text}")["value"]
    except tomllib.TOMLDecodeError:
        return text
    return json.loads(json.dumps(value, default=str))  # TOML has dates of its own.


@contextmanager
def executor_at(address: str | None) -> Iterator[Executor | None]:
    if address is None:
        yield None
        return
    try:
        from distributed import Client

        client = Client(address, timeout=10, set_as_default=False)
    except ImportError:
        raise InputError("--scheduler needs Dask. Install bayesmdp with its `dask` extra.") from None
    except (OSError, ValueError) as error:
        raise InputError(f"There is no Dask scheduler at {address}: {error}.") from None
    with client:
        yield client.get_executor(pure=False)
