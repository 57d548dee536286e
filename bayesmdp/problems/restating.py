"""New problems whose states are copies of another's."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sp

from bayesmdp.core.arrays import Bools, Floats, Ints
from bayesmdp.problems import checks
from bayesmdp.problems.ensemble import Ensemble, each_stage
from bayesmdp.problems.measure import Measure
from bayesmdp.problems.stages import Stages
from bayesmdp.problems.tables import once_each


def restated(
    problem: Any,
    origin: Ints,
    landing: Callable[[Ints, Ints, Ints], Ints],
    acts: Any = True,
    onward: Ints | None = None,
    speaks: Bools | None = None,
) -> Any:
    """A problem with no stages or durations, whose state `s` is a copy of `origin[s]`. Trips start in the first copies.

    Args:
        problem: One with no stages.
        origin: `[s]`.
        landing: The new state, from arrays of new states, their actions and the original next states.
        acts: `[s]` or `[s, a]`: where actions do what they did. Any other pays nothing, and leads to `onward[s]`.
        onward: `[s]`.
        speaks: `[s]`, where a POMDP shows what it did. The other states show an added observation.
    """
    count, n_actions, n_draws = len(origin), problem.n_actions, problem.initial.size // problem.n_states
    acts = np.broadcast_to(
        np.reshape(acts, (-1, np.shape(acts)[1] if np.ndim(acts) == 2 else 1)), (count, n_actions)
    )
    (state, action), idle = np.nonzero(acts), np.flatnonzero(np.tile(~acts.ravel(), n_draws))
    draws = np.arange(n_draws)[:, None]
    old, new = (
        (draws * size + s) * n_actions + action
        for size, s in ((problem.n_states, origin[state]), (count, state))
    )

    def moved(table: sp.csr_array, idle_entry: float) -> sp.csr_array:
        cells = table[old.ravel()].tocoo()
        pair = cells.row % len(state)
        waiting = np.zeros(0, int) if onward is None else onward[idle // n_actions % count]
        places = (
            np.append(new.ravel()[cells.row], idle),
            np.append(landing(state[pair], action[pair], cells.col), waiting),
        )
        numbers = np.append(cells.data, np.full(len(idle), idle_entry))
        return sp.csr_array((numbers, places), (n_draws * acts.size, count))

    def by_pair(table: Floats) -> Floats:
        return table[..., origin, :] * acts

    reward, pays_by_pair = problem.reward, problem.reward.shape == problem.expected_reward.shape
    initial = np.zeros((*problem.initial.shape[:-1], count))
    initial[..., : problem.n_states] = problem.initial
    by_kind = {"ever": lambda values: values[..., origin], "change": lambda values: values}
    fields = {
        "transition": moved(problem.sparse_transition, 1),
        "reward": by_pair(reward)
        if pays_by_pair and not sp.issparse(reward)
        else moved(checks.sparse_rows(reward), 0),
        "reward_variance": None if problem.reward_variance is None else by_pair(problem.reward_variance),
        "available": problem.available[origin] | ~acts,
        "initial": initial,
        "states": range(count),
        "measures": {
            k: Measure(by_kind.get(m.kind, by_pair)(m.values), m.kind) for k, m in problem.measures.items()
        },
    }
    if problem.observations is not None:
        fields["observation"] = problem.observation[..., origin, :]
    if problem.observations is not None and speaks is not None:
        silence = np.broadcast_to(~speaks[:, None], (*fields["observation"].shape[:-1], 1))
        fields["observation"] = np.concatenate([fields["observation"] * speaks[:, None], silence], axis=-1)
        fields["observations"] = range(problem.n_observations + 1)
        if (paid := problem.observation_reward) is not None:
            fields["observation_reward"] = np.concatenate([paid, np.zeros_like(paid[..., :1])], axis=-1)
    return problem.with_fields(**fields, duration=None, known=None)


def rows_by_draw(problem: Any, table: Any) -> Floats:
    """`table[s, a]` as a number for each row of a sparse transition."""
    return np.tile(np.ravel(table), problem.initial.size // problem.n_states).astype(float)


def side_by_side(moves: sp.csr_array, n_draws: int) -> sp.csr_array:
    """An ensemble's rows as those of one problem, in which each draw has states of its own."""
    if n_draws == 1:
        return moves
    entries = np.diff(moves.indptr[:: moves.shape[0] // n_draws])
    columns = moves.indices + np.repeat(np.arange(n_draws, dtype=np.int32) * moves.shape[1], entries)
    return sp.csr_array((moves.data, columns, moves.indptr), (moves.shape[0], n_draws * moves.shape[1]))


def joined(ensemble: Ensemble) -> Any:
    """The one POMDP in which it stays hidden which problem holds. State `i * S + s` is state `s` of problem `i`."""
    count, first = len(ensemble), ensemble.at(0)[0]
    states = tuple(f"{state} in group {group}" for group in range(count) for state in ensemble.states)
    initial = (ensemble.weights[:, None] * ensemble.initial).ravel()
    moves = once_each(lambda table: side_by_side(checks.sparse_rows(table), count))

    def join(stage: Any) -> Any:
        return first.paying(
            stage.expected_reward.reshape(len(states), -1),
            transition=moves(stage.transition),
            observation=np.concatenate(stage.observation, axis=1),
            available=np.tile(stage.available, (count, 1)),
            duration=None if stage.duration is None else np.tile(stage.duration, (count, 1)),
            initial=initial,
            states=states,
            known=None,
            measures={},
        )

    return each_stage(ensemble, join)


def ending_with(problem: Any, horizon: int, final: Floats) -> Any:
    """Stages to the `horizon`, in which an action that reaches it also earns the next state's `final[draw, s]`."""
    final = final.reshape(problem.initial.shape)[..., None, None, :]

    def stage_at(step: int) -> Any:
        stage = problem.at(step)
        time = 1 if stage.duration is None else stage.duration
        if not np.any(ends := step + time >= horizon):
            return stage
        return stage.paying(
            stage.expected_reward + ends * stage.discount**time * stage.mean_over_next_state(final)
        )

    return in_stages([stage_at(step) for step in range(horizon)])


def in_stages(stages: list[Any], repeat: bool = False) -> Any:
    """`Stages` of problems that are known to be alike."""
    return stages[0]._in_stages(tuple(stages), repeat, Stages)
