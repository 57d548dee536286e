"""The exact expected return of controllers, on every draw of an ensemble."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from bayesmdp.core.arrays import Floats
from bayesmdp.core.parallel import in_threads
from bayesmdp.policies.table import check_available
from bayesmdp.problems import Ensemble, Problem
from bayesmdp.problems.expansions import Expansion
from bayesmdp.scoring.draw_blocks import BLOCK_DRAWS
from bayesmdp.scoring.dynamics import Dynamics
from bayesmdp.scoring.occupancy import BlockedTables, VisitSums, scaled, visit_sums
from bayesmdp.scoring.reach import ChanceGraph, Finite, Reach

# An endless sum that takes more steps than this is solved as a linear system.
_MOST_SUMMED = 3000
# Long trips are extended from a few spans of steps, which short cycles divide, if their sums bend less than this.
_FIRST_SPAN, _STRAIGHT = 240, 1e-6
# Draws are taken in chunks whose tables hold about this many numbers.
_CHUNK_SIZE = 2**18
_WORK_PER_THREAD = 200_000


@dataclass(frozen=True)
class Question:
    """What is asked of a policy.

    Attributes:
        horizon: The number of steps, or None for no end.
        criterion: "average" for the long-run reward per step.
        measures: Also find the problem's measures, if trips have a horizon.
        spread: Also find the variance of a trip's return, at about twice the cost.
        tail: A sum with no end stops once the discount has fallen to this.
    """

    horizon: int | None
    criterion: str | None = None
    measures: bool = False
    spread: bool = False
    tail: float = 1e-9

    def steps(self, discount: float) -> float:
        """The horizon, or the steps after which the discount has fallen to `tail`."""
        if self.horizon is None and (discount == 1 or self.criterion == "average"):
            return math.inf
        return self.horizon or math.ceil(math.log(self.tail) / math.log(max(discount, self.tail)))

    def is_summed(self, discount: float) -> bool:
        """Whether the answer is a sum over steps, rather than the solution of a linear system."""
        return self.horizon is not None or self.steps(discount) <= _MOST_SUMMED

    def dynamics(self, problem: Problem | Ensemble) -> Dynamics:
        """The problem in the form in which controllers answer this question."""
        is_endless = self.horizon is None and (problem.has_durations or not self.is_summed(problem.discount))
        average = self.criterion == "average"
        dynamics = Dynamics.of(Expansion.endless(problem, average=average) if is_endless else problem)
        return dynamics.seeing_states() if dynamics.states_seen else dynamics

    def returns_only(self) -> Question:
        return replace(self, measures=False, spread=False)

    def measure_kinds(self, dynamics: Dynamics) -> dict[str, str]:
        wanted = self.measures and self.horizon is not None
        return {name: measure.kind for name, measure in dynamics.problem.measures.items() if wanted}


@dataclass(frozen=True, eq=False)
class Scores:
    """How one policy does on each draw.

    Attributes:
        returns: `[draw]`, the expected return.
        variance: `[draw]`, the variance of a single trip's return, if it was asked for and can be summed.
        measures: `[draw]` for each of the problem's measures, if they were asked for.
        error: How far the mean of `returns` may lie from the truth.
        method: "exact", "merged beliefs" or "simulation".
    """

    returns: Floats
    variance: Floats | None = None
    measures: Mapping[str, Floats] = field(default_factory=dict)
    error: float = 0.0
    method: str = "exact"

    @classmethod
    def mixed(cls, parts: Sequence[Scores], weights: Floats) -> Scores:
        """The scores of a policy that is drawn from several at the start."""
        returns = weights @ [part.returns for part in parts]
        spreads = [
            part.variance + (part.returns - returns) ** 2 for part in parts if part.variance is not None
        ]
        return cls(
            returns,
            weights @ spreads if len(spreads) == len(parts) else None,
            {name: weights @ [part.measures[name] for part in parts] for name in parts[0].measures},
            max(part.error for part in parts),
            max((part.method for part in parts), key=("exact", "merged beliefs", "simulation").index),
        )

    @classmethod
    def joined(cls, parts: Sequence[Scores]) -> Scores:
        """The scores on consecutive runs of draws, as one."""
        variances = [part.variance for part in parts if part.variance is not None]
        return cls(
            np.concatenate([part.returns for part in parts]),
            np.concatenate(variances) if variances else None,
            {name: np.concatenate([part.measures[name] for part in parts]) for name in parts[0].measures},
            max(part.error for part in parts),
        )


def score_controllers(
    controllers: Sequence[Finite], problem: Problem | Ensemble, horizon: int | None, *, measures: bool = False
) -> list[Scores]:
    """Each controller's exact returns on a problem, or on each draw of an ensemble. They must fit its shape."""
    question = Question(horizon, measures=measures)
    dynamics = question.dynamics(problem)
    return score_reaches([reach_of(each, dynamics, question) for each in controllers], dynamics, question)


def reach_of(controller: Finite, dynamics: Dynamics, question: Question) -> Reach:
    discount = dynamics.problem.discount
    steps = int(question.steps(discount)) if question.is_summed(discount) else 2**62
    return Reach.of(ChanceGraph.of(controller, dynamics), dynamics, steps)


def score_reaches(reaches: Sequence[Reach], dynamics: Dynamics, question: Question) -> list[Scores]:
    """The exact scores of controllers, from their reach on these draws or on more."""
    if not question.is_summed(dynamics.problem.discount):
        from bayesmdp.scoring.product import chain_returns

        solved = (chain_returns(reach, dynamics, question.criterion) for reach in reaches)
        return [Scores(returns, error=error) for returns, error in solved]

    span = _FIRST_SPAN
    while dynamics.n_stages == 1 and 8 * span < (question.horizon or 0):
        if max(len(reach.active) for reach in reaches) < span and (
            extended := _extended(reaches, dynamics, question, span)
        ):
            return extended
        span *= 4
    return _summed(reaches, dynamics, question)


def _extended(
    reaches: Sequence[Reach], dynamics: Dynamics, question: Question, span: int
) -> list[Scores] | None:
    """Once trips have forgotten their start, every sum is a straight line in the steps, which a discount makes flat.

    None if they have not.
    """
    assert question.horizon is not None
    spans, kinds = question.horizon // span, question.measure_kinds(dynamics)
    horizons = question.horizon % span + span * np.array([1, 2, 3, spans])
    # Means are turned into sums, and back.
    counts = np.array(
        [
            {"mean": horizons, "change": horizons - 1}.get(kind, np.ones(4))
            for kind in ("", "", *kinds.values())
        ]
    )
    shorter = [_summed(reaches, dynamics, replace(question, horizon=int(steps))) for steps in horizons[:3]]
    extended = []
    for scores in zip(*shorter, strict=True):
        rows = [
            [s.returns, s.returns if s.variance is None else s.variance, *s.measures.values()] for s in scores
        ]
        first, second, third = np.array(rows) * counts.T[:3, :, None]
        sums, bend = third + (third - second) * (spans - 3), np.abs(third - 2 * second + first) * spans**2
        if (bend > _STRAIGHT * np.abs(sums)).any():
            return None
        returns, variance, *measures = sums / counts[:, 3:]
        named = dict(zip(kinds, measures, strict=True))
        extended.append(Scores(returns, variance if question.spread else None, named, float(bend[0].max())))
    return extended


def _summed(reaches: Sequence[Reach], dynamics: Dynamics, question: Question) -> list[Scores]:
    steps = int(question.steps(dynamics.problem.discount))
    size = (
        dynamics.n_stages * (len(dynamics.pair) + 4 * len(dynamics.first_entry))
        + dynamics.observation[0].size
    )
    chunk = max(1, _CHUNK_SIZE // (size * BLOCK_DRAWS)) * BLOCK_DRAWS

    def score_blocks(first: int, last: int) -> list[list[Scores]]:
        end = min(last * BLOCK_DRAWS, len(dynamics))
        chunks = (
            dynamics.take(slice(at, min(at + chunk, end))) for at in range(first * BLOCK_DRAWS, end, chunk)
        )
        return [_score_chunk(reaches, part, steps, question) for part in chunks]

    grain = 1 + _WORK_PER_THREAD // (size + sum(reach.work(dynamics, steps) for reach in reaches))
    parts = [
        part
        for parts in in_threads(score_blocks, -(-len(dynamics) // BLOCK_DRAWS), grain=grain)
        for part in parts
    ]
    return [Scores.joined(scores) for scores in zip(*parts, strict=True)]


def _score_chunk(
    reaches: Sequence[Reach], dynamics: Dynamics, steps: int, question: Question
) -> list[Scores]:
    tables, kinds = BlockedTables.of(dynamics, paid=question.spread), question.measure_kinds(dynamics)
    reward, discount = dynamics.expected_reward, dynamics.problem.discount
    # With no end, the last step's reward is taken to go on for ever.
    last_weight = 1.0 if question.horizon else 1 / (1 - discount)
    error = 0.0 if question.horizon else discount**steps * last_weight * float(np.ptp(reward))
    switches = "change" in kinds.values()
    sums = [
        visit_sums(reach, tables, dynamics, steps, last_weight, question.spread, switches)
        for reach in reaches
    ]
    measures = {name: _measure(name, reaches, sums, tables, dynamics, steps) for name in kinds}
    squared = dynamics.mean_square_reward() if question.spread and dynamics.expansion.keeps_spread else None
    if dynamics.problem.has_stages and dynamics.problem.is_restricted:
        for each in sums:
            visited = each.visits.any(axis=0).reshape(dynamics.n_stages, -1, dynamics.problem.n_actions)
            for step, stage in enumerate(dynamics.problem.stages):
                states, actions = np.nonzero(visited[step])
                check_available(stage, states, actions, step)
    scores = []
    for position, each in enumerate(sums):
        mean, variance = _weighted(each.discounted, reward), None
        if squared is not None:
            second_moment = _weighted(each.twice_discounted, squared) + 2 * _weighted(each.earned, reward)
            variance = np.maximum(second_moment - mean**2, 0)
        own = {name: values[position] for name, values in measures.items()}
        scores.append(Scores(mean, variance, own, error))
    return scores


def _measure(
    name: str,
    reaches: Sequence[Reach],
    sums: Sequence[VisitSums],
    tables: BlockedTables,
    dynamics: Dynamics,
    steps: int,
) -> list[Floats]:
    """`[draw]` for each controller."""
    kind, values = dynamics.problem.measures[name].kind, dynamics.measures[name]
    if kind == "change":
        change = np.abs(values[:, :, None] - values[:, None, :]).reshape(len(values), -1)
        return [_weighted(each.switches, change) / max(steps - 1, 1) for each in sums]
    if kind == "ever":
        # Trips are dropped as they enter, so that each counts once.
        tables = tables._replace(
            move=scaled(tables.move, 1 - values, np.resize(dynamics.next_state, tables.move.shape[1]))
        )
        sums = [visit_sums(reach, tables, dynamics, steps) for reach in reaches]
        entering = dynamics.mean_over_next_state(values)
        return [np.minimum(_weighted(each.visits, entering), 1) for each in sums]
    return [_weighted(each.visits, values) / (steps if kind == "mean" else 1) for each in sums]


def _weighted(weights: Floats, values: Floats) -> Floats:
    return np.ascontiguousarray(weights * values).sum(axis=1)
