"""Imagined news, as the weights that it would give the draws: one parameter's value, or the records of trips."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bayesmdp.core.arrays import Bools, Floats, Ints
from bayesmdp.core.parallel import in_threads
from bayesmdp.core.progress import progress
from bayesmdp.core.seeds import child_seeds
from bayesmdp.native.kernels import bare_kernel
from bayesmdp.policies.policy import Policy
from bayesmdp.scoring.draw_blocks import BLOCK_DRAWS, add_product, block_zeros, clear_row, from_blocks
from bayesmdp.scoring.dynamics import Dynamics, evenly_spread
from bayesmdp.scoring.occupancy import BlockedTables
from bayesmdp.scoring.trips import Trips, stacked

_FEWEST_CASES, _MOST_CASES = 200, 2000
_WORK = 6e8
_FEW_VALUES = 10
_RESCALE_EVERY = 4


class Signal(NamedTuple):
    """Imagined cases of one kind of news. In each, draw `truth[case]` is true and gives the news."""

    truth: Ints
    log_weights: Floats  # [case, draw]


def parameter_signal(values: Floats, weights: Floats, sample: bool) -> Signal:
    """Learning a parameter's value. In a sample, draws with nearby values stand in for those with that value."""
    truth, prior = evenly_spread(len(values), min(len(values), _MOST_CASES)), np.log(weights + 1e-300)
    if np.ptp(weights):
        truth = np.searchsorted(weights.cumsum()[:-1], (np.arange(_MOST_CASES) + 0.5) / _MOST_CASES)
    distinct, position, counts = np.unique(values, return_inverse=True, return_counts=True)
    ranks = ((counts.cumsum() - counts / 2) / len(values))[position]
    apart = ranks[truth, None] - ranks
    if sample and len(distinct) > _FEW_VALUES:
        return Signal(truth, prior - 0.5 * (apart / (0.4 * len(values) ** (-1 / 3))) ** 2)
    return Signal(truth, np.where(apart == 0, prior, -np.inf))


def trip_signals(
    policy: Policy, dynamics: Dynamics, counts: Sequence[int], steps: int, seed: int
) -> list[Signal]:
    """The records of each of the rising `counts` of trips. More trips include the fewer, so they compare closely."""
    most = max(counts, default=0)
    step_work = (
        1
        if dynamics.states_seen
        else dynamics.problem.n_states * 2 + len(dynamics.pair) / dynamics.problem.n_actions
    )
    affordable = _WORK / (max(most, 1) * steps * step_work * -(-len(dynamics) // BLOCK_DRAWS))
    cases = int(np.clip(affordable, _FEWEST_CASES, _MOST_CASES))
    truth = dynamics.spread(cases - cases % len(dynamics) * (cases > len(dynamics)))
    tables = BlockedTables.of(dynamics, paid=False)
    log_weights = np.tile(np.log(dynamics.weights), (len(truth), 1))
    signals = [Signal(truth, log_weights)] * (0 in counts)
    for done, luck in enumerate(progress("Imagining records", most, child_seeds(seed, most)), 1):
        trips = stacked(list(Trips(policy, dynamics, truth, luck, steps)))
        if dynamics.states_seen:
            log_weights = log_weights + _seen_likelihoods(dynamics, trips.states[:, 0], trips.entries)
        else:
            log_weights = log_weights + _hidden_likelihoods(
                dynamics, tables, trips.actions, trips.observations
            )
        if done in counts:
            signals.append(Signal(truth, log_weights))
    return signals


def _seen_likelihoods(dynamics: Dynamics, first_states: Ints, entries: Ints) -> Floats:
    """`[trip, draw]`: the log-probability of an MDP's transitions."""
    with np.errstate(divide="ignore"):
        moves, total = np.log(dynamics.chance.T.copy()), np.log(dynamics.initial.T[first_states])
    for taken in entries.T:
        total += moves[taken]
    return total


def _hidden_likelihoods(
    dynamics: Dynamics, tables: BlockedTables, actions: Ints, observations: Ints
) -> Floats:
    """`[trip, draw]`: the log-probability of a POMDP's observations."""
    n_actions, n_states, n_observations = dynamics.problem.n_actions, *dynamics.observation.shape[2:]
    actions, stages = np.ascontiguousarray(actions), np.arange(actions.shape[1]) % dynamics.n_stages
    sights = (dynamics.view[stages, actions] * n_observations + np.ascontiguousarray(observations)) * n_states
    reached = np.zeros((n_actions + 1, n_states), bool)
    reached[dynamics.pair % n_actions, dynamics.next_state] = reached[-1] = True
    totals = block_zeros(len(tables.initial), len(actions))

    def work(first: int, last: int) -> None:
        blocks = (table[first:last] for table in (tables.initial, tables.move, tables.see, totals))
        room = block_zeros(2 * n_states + 2)
        _filter(
            dynamics.first_entry,
            dynamics.next_state,
            dynamics.first_chance[stages],
            reached,
            actions,
            sights,
            room,
            *blocks,
        )

    in_threads(work, len(totals))
    return from_blocks(totals, len(dynamics)).T


@bare_kernel
def _filter(
    first_entry: Ints, next_state: Ints, first_chance: Ints, reached: Bools, actions: Ints, sights: Ints,
    room: Floats, initials: Floats, moves: Floats, sees: Floats, totals: Floats,
) -> None:  # fmt: skip
    """The rows of `room` are the belief, the belief after the move, ones, and the belief's sum."""
    n_actions, n_states = len(reached) - 1, reached.shape[1]
    ones, total, steps = 2 * n_states, 2 * n_states + 1, actions.shape[1]
    for draw in range(BLOCK_DRAWS):
        room[ones, draw] = 1.0
    for block in range(len(totals)):
        initial, move, see = initials[block], moves[block], sees[block]
        for trip in range(len(actions)):
            for state in range(n_states):
                clear_row(room, state)
                add_product(room, state, initial, state, room, ones, 1.0)
            last = n_actions
            for step in range(steps):
                action = actions[trip, step]
                for state in range(n_states):
                    if reached[last, state]:
                        pair = state * n_actions + action
                        for entry in range(first_entry[pair], first_entry[pair + 1]):
                            add_product(
                                room,
                                n_states + next_state[entry],
                                room,
                                state,
                                move,
                                first_chance[step] + entry,
                                1.0,
                            )
                        clear_row(room, state)
                last = action
                for state in range(n_states):
                    if reached[last, state]:
                        add_product(room, state, room, n_states + state, see, sights[trip, step] + state, 1.0)
                        clear_row(room, n_states + state)
                if step % _RESCALE_EVERY == 0 or step == steps - 1:
                    clear_row(room, total)
                    for state in range(n_states):
                        add_product(room, total, room, state, room, ones, 1.0)
                    for draw in range(BLOCK_DRAWS):
                        mass = room[total, draw]
                        if mass < 1e-100 or step == steps - 1:
                            totals[block, trip, draw] += np.log(mass)
                            for state in range(n_states):
                                room[state, draw] = room[state, draw] / mass if mass > 0 else 0.0
