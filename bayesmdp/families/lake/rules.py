"""The lake's rules of thumb, for any number of sites."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from bayesmdp.core.arrays import Floats, Ints
from bayesmdp.core.display import Block, in_words
from bayesmdp.core.errors import InputError, number, whole_number
from bayesmdp.core.parallel import in_threads
from bayesmdp.evaluation.outcomes import trip_outcomes
from bayesmdp.evaluation.scores import checked_question
from bayesmdp.evaluation.simulate import simulate
from bayesmdp.families.catches.prospects import groups_below
from bayesmdp.policies.binding import default_model
from bayesmdp.policies.controller import Controller
from bayesmdp.policies.policy import Policy
from bayesmdp.policies.rules import ModelRule
from bayesmdp.problems import POMDP, Ensemble, Problem, checks
from bayesmdp.scoring.controllers import Question, reach_of, score_reaches
from bayesmdp.scoring.dynamics import Dynamics, evenly_spread
from bayesmdp.scoring.merging import merged_controller

# Beliefs this close count as equal, so that rounding decides nothing.
_TIE = 1e-12
# For each round of the search: the thresholds tried, the cells across their range, and the draws scored.
_ROUNDS = ((11, 60, 64), (5, 150, 256), (5, 300, 256))
_STEPS, _MOST_NODES, _FLAT = 200, 20_000, 1e-6


class _LakeRule(ModelRule):
    def bind(self, problem: Problem) -> Policy:
        _check_lake(problem, type(self).__name__)
        bound = super().bind(problem)
        assert isinstance(bound, _LakeRule)
        _check_lake(bound.model, type(self).__name__)
        return bound

    def _split(self, beliefs: Floats) -> tuple[Ints, Floats]:
        """The angler's own site `[n]`, and the belief about the school's `[n, site]`. With no school it is even."""
        n_sites, n_hidden = self.model.n_actions, self.model.n_states // self.model.n_actions
        own = beliefs.argmax(axis=1) // n_hidden
        if not self._has_school:
            return own, np.full((len(own), n_sites), 1 / n_sites)
        hidden = beliefs.reshape(-1, n_hidden).take(np.arange(len(own)) * n_sites + own, axis=0)
        return own, hidden if n_hidden == n_sites else hidden.reshape(len(own), -1, n_sites).sum(axis=1)

    @cached_property
    def _has_school(self) -> bool:
        """Unlike a level that they share, a school makes different hidden states the best for different sites."""
        n_sites, sites = self.model.n_actions, np.arange(self.model.n_actions)
        for stage in self.model.stages if self.model.n_states % n_sites**2 == 0 else ():
            seen = (stage.observation @ np.arange(stage.n_observations)).reshape(n_sites, n_sites, -1)[
                sites, sites
            ]
            if np.ptp(seen, axis=1).any():
                return bool(np.ptp(seen[:, :n_sites].argmax(axis=1)))
        return False


@dataclass(frozen=True, eq=False, repr=False)
class Stay(_LakeRule):
    """Never move.

    Args:
        model: The lake that says where a trip starts. By default the one fished in.
    """

    model: POMDP = None  # type: ignore[assignment]

    def choose(self, beliefs: Floats, steps_left: int | None = None) -> Ints:
        return self._split(beliefs)[0]

    def controller(self, horizon: int | None) -> Controller:
        return Controller(
            self.choose(self.model.initial[None]), np.zeros((1, self.model.n_observations), int)
        )

    def _blocks(self) -> Sequence[Block]:
        return ["Never move."]


@dataclass(frozen=True, eq=False, repr=False)
class Patience(Policy):
    """Move to the next site after a number of misses in a row. It needs no model, and no sums.

    Args:
        misses: That number, once something was caught at the site.
        first: That number, while nothing was caught since arriving. By default the same.
        below: For counts: a catch under this is a miss. It must start one of the problem's groups of catches.
        order: The sites in the order in which they are tried, round and round. By default the problem's.
    """

    misses: int
    first: int | None = None
    below: int = 1
    order: Sequence[str] | None = None

    def __post_init__(self) -> None:
        for name in ("misses", "first", "below"):
            whole_number(name, getattr(self, name) or self.misses, most=10_000 if name != "below" else 10**15)

    def bind(self, problem: Problem) -> Controller:
        start = Stay().bind(problem).controller(None).action[0]
        order = checks.indices_of("site", list(self.order or problem.actions), problem.actions)
        first, under = self.first or self.misses, groups_below(self.below, problem, "Patience")
        size = first + self.misses
        site, count = np.divmod(np.arange(len(order) * size), size)
        missed = np.where(
            np.isin(count, (first - 1, size - 1)), (site + 1) % len(order) * size, site * size + count + 1
        )
        successor = np.select(
            [under == 1, under == 0],
            [missed[:, None], (site * size + first)[:, None]],
            (site * size + count)[:, None],
        )
        return Controller(order[site], successor, size * int((order == start).argmax()))

    def in_words(self) -> str:
        def streak(count: int) -> str:
            one, many = (
                ("miss", "misses")
                if self.below == 1
                else (f"catch under {self.below}", f"catches under {self.below}")
            )
            return f"a {one}" if count == 1 else f"{count} {many} in a row"

        turn = f", trying {in_words(self.order)} in turn" if self.order and len(self.order) > 2 else ""
        sooner = f", or after {self.first} if nothing better has come since you arrived" * (
            self.first not in (None, self.misses)
        )
        return f"move after {streak(self.misses)}{sooner}{turn}"

    def _blocks(self) -> Sequence[Block]:
        return [f"{self.in_words().replace('move', 'Move', 1)}."]


@dataclass(frozen=True, eq=False, repr=False)
class Threshold(_LakeRule):
    """Move to the likeliest other site when the belief that the school is at your own falls below `threshold`.

    Args:
        threshold: From 0, which never moves, to 1. The belief is the one after the last cast.
        model: The lake to filter with. By default the one fished in, or an ensemble's mean.
    """

    threshold: float
    model: POMDP = None  # type: ignore[assignment]

    def __post_init__(self) -> None:
        number("The threshold", self.threshold, least=0, most=1)

    def choose(self, beliefs: Floats, steps_left: int | None = None) -> Ints:
        actions, school = self._split(beliefs)
        leaving = np.flatnonzero(school[np.arange(len(actions)), actions] < self.threshold - _TIE)
        others = school[leaving] - _TIE * np.arange(school.shape[1])
        others[np.arange(len(leaving)), actions[leaving]] = -1
        actions[leaving] = others.argmax(axis=1)
        return actions

    def _blocks(self) -> Sequence[Block]:
        return [f"Move when the chance that the school is at your site falls below {self.threshold:.3g}."]


def best_threshold(
    lake: Ensemble | POMDP, horizon: int | None = 100, *, criterion: str | None = None
) -> Threshold:
    """The threshold with the highest mean return, bound to the lake or to the ensemble's mean.

    Two sites are searched by exact scores. More are searched on simulated trips that share their luck.

    Args:
        lake: A lake, or an ensemble of them.
        horizon: The steps of a trip, or None for a discounted return with no end.
        criterion: "average" for the long-run reward of a step, with no horizon.

    Returns:
        The rule, with its `threshold` in three digits. It is 0 where moving never pays.
    """
    never = Threshold(0).bind(default_model(lake))
    assert isinstance(never, Threshold)
    question = checked_question([never], lake, horizon, criterion).returns_only()
    model, dynamics, (low, high) = never.model, Dynamics.of(lake), _log_odds_met(never)
    if high - low < _FLAT:
        return never
    centre, step = (low + high) / 2, (high - low) / _ROUNDS[0][0]
    for count, cells, n_draws in _ROUNDS[: 3 if model.n_states == 4 and not model.has_stages else 2]:
        tried = centre + step * (np.arange(count) - count // 2)
        rules = [Threshold(float(threshold), model) for threshold in 1 / (1 + np.exp(-tried))]
        score = partial(_mean_return, dynamics, question, min(high - low, 8) / cells, n_draws)
        staying, *means = _each_in_threads(score, [never, *rules])
        # The return is a staircase. Of thresholds on one stair, the most central is kept.
        best = np.lexsort((np.abs(tried - centre), -np.round(means, 10)))[0]
        centre, step, pays = tried[best], step / 3, means[best] > staying + 1e-9 * abs(staying)
        if not pays and model.n_actions > 2:
            break  # Simulation could not resolve a narrower peak.
    # A person gets the threshold in three digits, so that is the one that is scored.
    return Threshold(float(f"{rules[best].threshold:.3g}"), model) if pays else never


def _each_in_threads(score: Callable[[Threshold], float], rules: list[Threshold]) -> list[float]:
    parts = in_threads(lambda first, last: list(map(score, rules[first:last])), len(rules))
    return [mean for part in parts for mean in part]


def _mean_return(dynamics: Dynamics, question: Question, cell: float, n_draws: int, rule: Threshold) -> float:
    if rule.model.n_states > 4 or rule.model.has_stages:
        trip = Question(_STEPS) if question.criterion else question
        return trip_outcomes(
            rule, dynamics, evenly_spread(len(dynamics), 8 * n_draws), 0, trip
        ).returns.mean()
    while (controller := merged_controller(rule, question.horizon, cell, _MOST_NODES)) is None:
        cell *= 3
    count = n_draws if question.is_summed(rule.model.discount) else 8
    some = dynamics.take(evenly_spread(len(dynamics), min(len(dynamics), count)))
    [scores] = score_reaches([reach_of(controller.minimized(), some, question)], some, question)
    return scores.returns.mean()


def _log_odds_met(never: Threshold) -> tuple[float, float]:
    """The range in which a threshold can matter: that of the belief in one's own site, up to about even odds."""
    model = never.model
    runs = [
        simulate(rule, model, min(_STEPS, model.horizon or _STEPS), trips=32, seed=0)
        for rule in (never, Threshold(1 / model.n_actions))
    ]
    own, school = never._split(np.array([run.beliefs for run in runs]).reshape(-1, model.n_states))
    chances = school[np.arange(len(own)), own].clip(1e-4, 1 - 1e-4)
    low, high = np.quantile(np.log(chances / (1 - chances)), [0, 1])
    return low, min(high, max(abs(low) / 8, low))


def _check_lake(problem: Problem, rule: str) -> None:
    n_sites = problem.n_actions
    if problem.observations and problem.n_states % n_sites == 0:
        rows, next_states = problem.at(0).sparse_transition.nonzero()
        if np.array_equal(rows % n_sites, next_states * n_sites // problem.n_states):
            if np.count_nonzero(problem.initial.reshape(n_sites, -1).sum(axis=1)) > 1:
                raise InputError(
                    f"{rule} must know its own site. Give the lake an initial belief at one site."
                )
            return
    raise InputError(
        f"{rule} is a rule for a lake: a POMDP whose state is own_site * n_sites + school_site, and whose "
        f"action i fishes site i. This is no lake: {problem!r} Use a BeliefRule or a table instead."
    )
