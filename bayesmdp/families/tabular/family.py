"""The `Tabular` family: each state and action has its own unknown next states and mean reward."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd

from bayesmdp.core.arrays import Floats
from bayesmdp.core.display import counted, in_words
from bayesmdp.core.draws import labelled_scalars, posterior_draws
from bayesmdp.core.errors import InputError, positive, whole_number
from bayesmdp.core.seeds import Seed, generator
from bayesmdp.families.tabular.layout import Layout
from bayesmdp.families.tabular.log import TransitionLog, read_log
from bayesmdp.families.tabular.posterior import LoggedTotals, draw_parameters
from bayesmdp.modelling.check import Check
from bayesmdp.modelling.decision import Decision
from bayesmdp.modelling.family import Family, Parameters
from bayesmdp.modelling.priors import Prior
from bayesmdp.policies.policy import Policy
from bayesmdp.policies.table import TablePolicy
from bayesmdp.problems import Ensemble

if TYPE_CHECKING:
    from bayesmdp.inference.posterior import Posterior
    from bayesmdp.modelling.fit import Fit

MOST_PROBABILITIES = 250_000
_USUAL_NUMBERS = 2 * 10**7
_MOST_NUMBERS = 2 * 10**8
_MOST_REPORTED = 100
_MOST_STATES_IN_WORDS = 8


@dataclass(frozen=True, kw_only=True)
class TabularDecision(Decision):
    """Where a trip starts. The other settings are those of `Decision`.

    Attributes:
        initial: The first state. By default, trips start as the runs of the log did.
    """

    initial: str | int | None = None

    def assumptions(self, records: Any) -> list[str]:
        return ["Trips start as the runs of the log did."] if self.initial is None else []


@dataclass(frozen=True, kw_only=True, repr=False)
class Tabular(Family):
    """An unknown MDP, from logged (state, action, reward, next state) rows. Untried pairs keep their prior.

    Attributes:
        states: All the states, in order. By default, those in the log.
        actions: The same for the actions.
        terminal: States where a trip ends. By default, those that the log marks so.
        available: For any state, the actions that it offers. By default, all.
        concentration: The weight of the prior on each pair's next state, in rows. It is spread evenly.
        priors: `reward`, for each pair's mean reward, and `reward_variance`, an `InverseGamma` for the
            scatter around that. By default both follow the scale of the logged rewards.

    Examples:
        >>> log = {"state": ["a", "b"], "action": ["go", "go"], "reward": [0, 1], "next_state": ["b", "a"]}
        >>> bm.Tabular().fit(log, seed=1).parameters()["transition"].shape[1:]
        (2, 1, 2)
    """

    name: ClassVar[str] = "tabular"
    decision_type: ClassVar[type[Decision]] = TabularDecision
    records_type: ClassVar[type[TransitionLog]] = TransitionLog
    nuisance = ("reward_variance",)
    information_draws: ClassVar[int] = 1000
    figures: ClassVar[Mapping[str, str]] = {"The mean reward of each action in each state.": "plot_rewards"}
    meanings: ClassVar[Mapping[str, str]] = {
        "reward": "mean reward of [state, action]",
        "transition": "chance of [state, action, next state]",
    }

    states: Sequence[Any] | None = None
    actions: Sequence[Any] | None = None
    terminal: Sequence[Any] | None = None
    available: Mapping[Any, Sequence[Any]] | None = None
    concentration: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        names = {
            k: _names(k, v) for k in ("states", "actions", "terminal") if (v := getattr(self, k)) is not None
        }
        if not isinstance(offers := self.available or {}, Mapping):
            raise InputError("available must map a state to a list of the actions that it offers.")
        available = {str(state): _names("available actions", actions) for state, actions in offers.items()}
        self.__dict__.update(
            names, available=available or None, concentration=positive("concentration", self.concentration)
        )

    @cached_property
    def layout(self) -> Layout:
        """The states and actions, once `choose_options` has settled them."""
        offers = {**(self.available or {}), **dict.fromkeys(self.terminal or (), ())}
        return Layout(self.states or (), self.actions or (), offers)

    @property
    def latent(self) -> tuple[str, ...]:  # type: ignore[override]
        return ("reward_sd", "reward_variance", *["transition"] * (self.layout.size > _MOST_REPORTED))

    def read(self, source: Any, columns: Mapping[str, str] | None = None, **reading: Any) -> TransitionLog:
        return read_log(source, columns, decimal=reading.get("decimal"), sheet=reading.get("sheet"))

    def choose_options(self, records: Any) -> Self:
        terminal = records.ending_states if self.terminal is None else self.terminal
        family = replace(
            self,
            states=self.states or records.states,
            actions=self.actions or records.actions,
            terminal=terminal,
        )
        if (layout := family.layout).size > MOST_PROBABILITIES:
            raise InputError(
                f"{records.source} has {counted(len(layout.states), 'state')} and "
                f"{counted(len(layout.actions), 'action')}, which make {layout.size:,} probabilities. "
                f"The most is {MOST_PROBABILITIES:,}: merge similar states."
            )
        for state, action in layout.pairs((layout.tally(records).tries > 0) & ~layout.is_open):
            raise InputError(
                f"{records.source} has rows for action {action!r} in state {state!r}, which terminal= or "
                "available= rules out. Remove those rows, or allow the action."
            )
        return family

    def default_priors(self, records: Any) -> dict[str, Prior]:
        reward = records.table["reward"].to_numpy()
        scale = float(f"{reward.std() if np.ptp(reward) else abs(reward[0]) or 1:.3g}")
        # The prior reaches every logged reward, so that a rare large one is not taken for noise.
        reach = float(f"{max(scale, np.abs(reward - reward.mean()).max() / 2):.3g}")
        return {
            "reward": Prior("Normal", float(f"{reward.mean():.12g}"), reach),
            "reward_variance": Prior("InverseGamma", 1, float(f"{scale**2 / 4:.3g}")),
        }

    def support(self, parameter: str) -> tuple[float, float]:
        return (-np.inf, np.inf) if parameter == "reward" else super().support(parameter)

    def untried(self, records: Any) -> list[tuple[str, str]]:
        """The states and actions that are on offer but have no row, and so keep their prior."""
        records = self.read(records)
        return self.choose_options(records).layout.untried(records)

    def model_data(self, records: Any) -> tuple[dict[str, np.ndarray], dict[str, Sequence[Any]]]:
        rows = {
            f"row_{name}": self.layout.numbered(records, name) for name in ("state", "action", "next_state")
        }
        return rows | {"row_reward": records.table["reward"].to_numpy()}, self.layout.coords

    def build(self, data: Mapping[str, Any]) -> None:
        import pymc as pm

        rows, pair, shape = (data["row_state"], data["row_action"]), ("state", "action"), self.layout.shape
        weights = np.full((*shape, shape[0]), self.concentration / shape[0])
        transition = pm.Dirichlet("transition", weights, dims=(*pair, "next_state"))
        reward, variance = (
            pm.modelcontext(None).register_rv(
                self.priors[k].dist(data[f"{k}_prior"], shape=shape), k, dims=pair
            )
            for k in ("reward", "reward_variance")
        )
        pm.Categorical("next_states", transition[rows], observed=data["row_next_state"])
        pm.Normal("rewards", reward[rows], pm.math.sqrt(variance)[rows], observed=data["row_reward"])

    def sample(self, records: Any, seed: int, executor: Any = None, **sampler: Any) -> "Posterior":
        """Independent draws, which need no tuning: `sampler` only sets their number, by `draws` and `chains`."""
        import xarray as xr

        from bayesmdp.inference.posterior import Posterior

        chains = whole_number("chains", sampler.get("chains", 2))
        most = _MOST_NUMBERS // (chains * self.layout.size)
        draws = whole_number("draws", sampler.get("draws", self._affordable(2000) // 2), least=2, most=most)
        dims = ("chain", "draw", *self.layout.coords)
        arrays = {
            name: (dims[: values.ndim + 1], values.reshape(chains, draws, *values.shape[1:]))
            for name, values in self._drawn(self.layout.tally(records), chains * draws, seed).items()
        }
        coords = {"chain": range(chains), "draw": range(draws), **self.layout.coords}
        idata = xr.DataTree.from_dict({"posterior": xr.Dataset(arrays, coords)})
        mixing = {"r_hat": 1.0, "ess": float(chains * draws), "ess_tail": float(chains * draws)}
        reported = labelled_scalars(
            idata, {k: v for k, v in posterior_draws(idata, 1).items() if k not in self.latent}
        )
        settings = {"divergences": 0, "attempts": 1, "chains": chains, "draws": draws, "tune": 0}
        return Posterior(
            idata,
            settings | mixing | {"variables": dict.fromkeys(reported, mixing)},
            [{"weight": 1.0, "means": {}}],
        )

    def draw_prior(self, records: Any, draws: int, seed: Seed = None) -> Parameters:
        return self._drawn(
            LoggedTotals(*(np.zeros_like(table) for table in self.layout.tally(records))),
            self._affordable(draws),
            seed,
        )

    def replicate(self, parameters: Parameters, records: Any, seed: Seed = None) -> TransitionLog:
        """New rewards and next states for the logged states and actions."""
        rng = generator(seed)
        state, action = (self.layout.numbered(records, column) for column in ("state", "action"))
        mean, sd = (parameters[name][0, state, action] for name in ("reward", "reward_sd"))
        ends = parameters["transition"][0].cumsum(axis=2)[state, action, :-1]
        next_state = pd.Categorical.from_codes(
            (ends <= rng.random((len(state), 1))).sum(axis=1), self.layout.states
        )
        return records.with_columns(reward=rng.normal(mean, sd), next_state=next_state)

    def statistics(self, records: Any) -> dict[str, float]:
        return {"mean reward": records.table["reward"].mean()}

    def choices(self, records: Any) -> list[str]:
        ends = [f"Trips end in {in_words(self.terminal)}."] if self.terminal else []
        return [*ends, self.layout.coverage(records).verdict]

    def checks(self, fit: "Fit", *, thorough: bool, seed: Seed, executor: Any = None) -> list[Check]:
        return [self.layout.coverage(fit.records)]

    def problems(self, parameters: Parameters, records: Any, decision: Any) -> Ensemble:
        layout = self.layout
        starts = np.bincount(
            layout.numbered(records, "state")[records.begins_run], minlength=len(layout.states)
        )
        names = [f"reward[{state}, {action}]" for state, action in layout.pairs(layout.is_open)]
        return Ensemble.from_arrays(
            parameters["transition"],
            parameters["reward"],
            parameters=dict(zip(names, parameters["reward"][:, layout.is_open].T, strict=True)),
            discount=decision.discount,
            initial=starts / starts.sum() if decision.initial is None else str(decision.initial),
            terminal=self.terminal or (),
            available=layout.is_open,
            states=self.states,
            actions=self.actions,
        )

    def rules(self, fit: "Fit", ensemble: Ensemble, decision: Any) -> dict[str, Policy]:
        tries = self.layout.tally(fit.records).tries
        tries += ensemble.available * (tries.sum(axis=1, keepdims=True) == 0)
        return {
            "as logged": TablePolicy(
                tries / tries.sum(axis=1, keepdims=True), ensemble.states, ensemble.actions
            )
        }

    def in_words(self, policy: Policy, fit: "Fit", decision: Any) -> str | None:
        if not isinstance(policy, TablePolicy):
            return "act on what the states seen so far say about the model"
        if policy.is_stochastic:
            return "take each action as often as the log does in that state"
        where: dict[str, list[str]] = {}
        for state, action in policy.to_dict().items():
            if state not in (self.terminal or ()):
                where.setdefault(action, []).append(state)
        if len(where) == 1:
            parts = [f"action {next(iter(where))} in every state"]
        elif sum(map(len, where.values())) <= _MOST_STATES_IN_WORDS:
            parts = [f"action {k} in state{'s' * (len(v) > 1)} {in_words(v)}" for k, v in where.items()]
        else:
            return None
        changes = bool(policy.horizon and (policy.table != policy.table[0]).any())
        return f"take {', and '.join(parts)}{', with changes in later steps' * changes}"

    def recorded_reward(self, records: Any, decision: Any) -> float:
        return float(records.table["reward"].mean())

    def _affordable(self, draws: int) -> int:
        return min(draws, max(200, _USUAL_NUMBERS // self.layout.size))

    def _drawn(self, tally: LoggedTotals, draws: int, seed: Seed) -> dict[str, Floats]:
        if (variance := self.priors["reward_variance"]).form != "InverseGamma":
            raise InputError(
                f"The prior for reward_variance must be an InverseGamma with no bounds, not {variance}."
            )
        drawn = draw_parameters(
            tally, self.concentration, self.priors["reward"], variance, draws, generator(seed)
        )
        # What cannot be tried has nothing to estimate: it stays put, and pays nothing.
        state, action = np.nonzero(~self.layout.is_open)
        for values in drawn.values():
            values[:, state, action] = 0
        drawn["transition"][:, state, action, state] = 1
        return drawn | {"reward_variance": np.where(self.layout.is_open, drawn["reward_sd"] ** 2, 1)}


def _names(what: str, given: Any) -> list[str]:
    if isinstance(given, str) or not np.iterable(given):
        raise InputError(f"{what} must be a list, not {given!r}.")
    return [str(name) for name in given]
