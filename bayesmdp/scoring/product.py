"""A controller and a problem as one Markov chain, for sums with no end and for the long run."""

import numpy as np
import scipy.sparse as sp

from bayesmdp.core.arrays import Floats, Ints
from bayesmdp.core.errors import InputError
from bayesmdp.problems import MDP
from bayesmdp.scoring.dynamics import Dynamics
from bayesmdp.scoring.reach import Reach
from bayesmdp.scoring.table.value import table_value


def chain_returns(reach: Reach, dynamics: Dynamics, criterion: str | None) -> tuple[Floats, float]:
    """`[draw]`: the endless return or long-run reward, by a linear solve over the slots; and its error."""
    n_actions, n_states = dynamics.problem.n_actions, dynamics.problem.n_states
    n_slots = len(reach.slot_state)
    node = np.arange(len(reach.action)).repeat(np.diff(reach.first_slot))
    pair = reach.slot_state * n_actions + reach.action[node]
    landing_keys = (
        np.arange(len(reach.action)).repeat(np.diff(reach.first_landing)) * n_states + reach.landing_state
    )

    # A step is a move from a slot to a landing, and then a sighting that leads from the landing to a slot.
    source, entry = _expanded(dynamics.first_entry, pair)
    moved_to = np.searchsorted(landing_keys, node[source] * n_states + dynamics.next_state[entry])
    edge, target = _expanded(reach.first_slot, reach.edge_target)
    owner = np.arange(len(reach.action)).repeat(np.diff(reach.first_edge))[edge]
    keys = owner * n_states + reach.slot_state[target]
    possible = np.isin(keys, landing_keys)
    edge, target, owner = edge[possible], target[possible], owner[possible]
    seen_from = np.searchsorted(landing_keys, keys[possible])
    sighting = dynamics.view[0, reach.action[owner]], reach.slot_state[target], reach.edge_observation[edge]
    first_chance = reach.slot_chance * (node < reach.active[0, 1])

    returns, error = np.zeros(len(dynamics)), 0.0
    for draw in range(len(dynamics)):
        move = sp.csr_array((dynamics.chance[draw, entry], (source, moved_to)), (n_slots, len(landing_keys)))
        chances = dynamics.observation[draw][sighting] * reach.slot_chance[target]
        step = move @ sp.csr_array((chances, (seen_from, target)), (len(landing_keys), n_slots))
        reward, initial = dynamics.expected_reward[draw, pair, None], dynamics.initial[draw, reach.slot_state]
        chain = MDP(step, reward, dynamics.problem.discount, initial * first_chance)
        try:
            value = table_value(np.zeros(n_slots, int), chain, criterion=criterion, dead_ends=False)
        except InputError as reason:
            raise InputError(
                'This policy\'s return has no finite value. Give a horizon, a lower discount or criterion="average".'
            ) from reason
        returns[draw], error = value.initial_value, max(error, value.error)
    return returns, error


def _expanded(first: Ints, lists: Ints) -> tuple[Ints, Ints]:
    """The items of each of `lists` in turn: the list's position, and the item."""
    sizes = first[lists + 1] - first[lists]
    position = np.arange(len(lists)).repeat(sizes)
    return position, np.arange(len(position)) + (first[lists] - sizes.cumsum() + sizes)[position]
