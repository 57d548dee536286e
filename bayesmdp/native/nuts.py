"""Chains of the No-U-Turn sampler, run by nutpie in threads. All use of nutpie's extension module is here."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from importlib.machinery import PathFinder
from importlib.util import module_from_spec
from typing import Any

import numpy as np

from bayesmdp.core.arrays import Floats
from bayesmdp.core.parallel import thread_count
from bayesmdp.core.progress import progress
from bayesmdp.native.density import Density

# ArviZ's name for each of nutpie's statistics that is kept.
_STATISTICS = {
    "lp": "logp",
    "diverging": "diverging",
    "energy": "energy",
    "tree_depth": "depth",
    "n_steps": "n_steps",
    "step_size": "step_size",
    "acceptance_rate": "mean_tree_accept",
}
_PROGRESS_SECONDS = 0.2


@dataclass(frozen=True)
class Settings:
    chains: int
    draws: int
    tune: int
    target_accept: float
    low_rank: bool


@dataclass(frozen=True)
class Chains:
    """Draws `[chain, draw, number]` as `Density` lays them out, and the sampler's statistics `[chain, draw]`."""

    draws: Floats
    statistics: dict[str, np.ndarray[Any, Any]]

    def take(self, places: np.ndarray[Any, Any]) -> Chains:
        """The draws at `places[chain, draw]`, which count through the chains in turn."""
        statistics = {name: values.ravel()[places] for name, values in self.statistics.items()}
        return Chains(self.draws.reshape(-1, self.draws.shape[-1])[places], statistics)

    @classmethod
    def joined(cls, runs: list[Chains]) -> Chains:
        statistics = {name: np.concatenate([run.statistics[name] for run in runs]) for name in _STATISTICS}
        return cls(np.concatenate([run.draws for run in runs]), statistics)


def run_chains(
    density: Density, first_point: Callable[[np.random.Generator], Floats], settings: Settings, seed: int
) -> Chains:
    """Each chain starts where `first_point` says, and has a random stream of its own."""
    nutpie = _extension()
    options = (nutpie.PyNutsSettings.LowRank if settings.low_rank else nutpie.PyNutsSettings.Diag)(seed)
    options.update(
        {
            "num_chains": settings.chains,
            "num_draws": settings.draws,
            "num_tune": settings.tune,
            "target_accept": settings.target_accept,
        }
    )
    table, lengths = density.table.ctypes.data, {"number": density.draw_size}
    model = nutpie.PyMcModel(
        nutpie.LogpFunc(density.addresses["density"], table, density),
        nutpie.ExpandFunc(density.size, density.draw_size, density.addresses["report"], table, density),
        nutpie.PyVariable.new_variables(
            ["draw"], ["float64"], [(density.draw_size,)], lengths, {"draw": ["number"]}
        ),
        density.size,
        lengths,
        {},
        lambda chain_seed: first_point(np.random.default_rng(chain_seed)),
        None,
    )
    with progress("Sampling", settings.chains * (settings.tune + settings.draws)) as bar:
        finished = [0]
        sampler = nutpie.PySampler.from_pymc(
            options,
            min(thread_count(), settings.chains),
            model,
            nutpie.ProgressType.none(),
            lambda chains: finished.append(sum(chain.finished_draws for chain in chains)),
            int(1000 * _PROGRESS_SECONDS),
            nutpie.PyStorage.arrow(),
        )
        try:
            while not _has_finished(sampler):
                bar.update(finished[-1] - bar.n)
        except BaseException:
            if not sampler.is_empty(ignore_error=True):
                sampler.abort()
            raise
    draws, statistics = sampler.take_results().get_arrow_trace()
    return Chains(
        _numbers(draws, "draw").reshape(settings.chains, -1, density.draw_size)[:, settings.tune :],
        {ours: _numbers(statistics, theirs)[:, settings.tune :] for ours, theirs in _STATISTICS.items()},
    )


def _has_finished(sampler: Any) -> bool:
    try:
        sampler.wait(_PROGRESS_SECONDS)
    except TimeoutError:
        return False
    return True


def _numbers(chains: list[Any], name: str) -> np.ndarray[Any, Any]:
    import pyarrow

    columns = [pyarrow.array(chain.column(name)) for chain in chains]
    return np.stack([(column.flatten() if name == "draw" else column).to_numpy(False) for column in columns])


@cache
def _extension() -> Any:
    """nutpie's sampler without its package, whose import of ArviZ and matplotlib outlasts most fits."""
    name = "nutpie._lib"
    if name not in sys.modules:
        package: Any = PathFinder.find_spec("nutpie")
        spec: Any = PathFinder.find_spec(name, package.submodule_search_locations)
        spec.loader.exec_module(module := module_from_spec(spec))
        sys.modules[name] = module
    return sys.modules[name]
