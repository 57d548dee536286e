"""The one exact kernel: carry the chance of each node and state forward, and sum up where trips spend their steps."""

from typing import NamedTuple

import numpy as np

from bayesmdp.core.arrays import Floats, Ints
from bayesmdp.native.kernels import bare_kernel, inline_kernel
from bayesmdp.scoring.draw_blocks import add_product, block_zeros, clear_row, from_blocks, to_blocks
from bayesmdp.scoring.dynamics import Dynamics
from bayesmdp.scoring.reach import Reach

# Switches are summed in this many parts, so that an addition need not wait for the one before.
_PARTS = 4


class BlockedTables(NamedTuple):
    """Some draws' probabilities as `[block, row, draw]`. `paid_x` is x times the reward that comes with it."""

    initial: Floats
    move: Floats
    see: Floats  # row (view * O + o) * S + s'
    paid_move: Floats
    paid_see: Floats

    @classmethod
    def of(cls, dynamics: Dynamics, *, paid: bool) -> BlockedTables:
        see = dynamics.observation.transpose(0, 1, 3, 2)
        move = to_blocks(dynamics.chance)
        tables = cls(to_blocks(dynamics.initial), move, to_blocks(see), move, move)
        if not paid:
            return tables
        entries = dynamics.first_chance[:, None] + np.arange(len(dynamics.pair))
        stages = np.arange(dynamics.n_stages)[:, None] * (dynamics.reward.shape[1] // dynamics.n_stages)
        each_stage = move if dynamics.n_stages == 1 else move[:, entries.ravel()]
        return tables._replace(
            paid_move=scaled(each_stage, dynamics.reward, (stages + dynamics.reward_column).ravel()),
            paid_see=to_blocks(see * dynamics.observation_reward[..., None]),
        )


def scaled(table: Floats, factors: Floats, column: Ints) -> Floats:
    """`table[block, row, draw]` with each row multiplied by `factors[draw, column[row]]`."""
    product = to_blocks(factors).take(column, axis=1, out=block_zeros(*table.shape[:2]), mode="clip")
    product *= table
    return product


class _Pattern(NamedTuple):
    """The parts of `Dynamics` that all draws share."""

    first_entry: Ints
    next_state: Ints
    first_chance: Ints
    view: Ints
    n_states: int
    n_observations: int


class _Asked(NamedTuple):
    discount: float
    steps: int
    last_weight: float
    spread: bool
    sights_pay: bool


class VisitSums(NamedTuple):
    """Sums over the steps t, as `[draw, stage and pair]`, of the chance of each state and action times a weight."""

    discounted: Floats  # discount**t
    visits: Floats  # 1
    twice_discounted: Floats  # discount**(2 * t)
    earned: Floats  # discount**t times the return before step t
    switches: Floats  # [draw, a * A + a']: the expected times that a' follows a


def visit_sums(
    reach: Reach,
    tables: BlockedTables,
    dynamics: Dynamics,
    steps: int,
    last_weight: float = 1.0,
    spread: bool = False,
    counts_switches: bool = False,
) -> VisitSums:
    """Run `steps` steps on the draws in `tables`. `twice_discounted` and `earned` are filled only for `spread`."""
    problem = dynamics.problem
    n_blocks, n_pairs = len(tables.initial), dynamics.expected_reward.shape[1]
    totals = block_zeros(n_blocks, 4 * n_pairs + counts_switches * _PARTS * problem.n_actions**2)
    ones = block_zeros(1)
    ones += 1
    room = block_zeros(2, 2 * reach.width), block_zeros(2 * problem.n_states), ones
    entries = dynamics.first_entry, dynamics.next_state, dynamics.first_chance
    pattern = _Pattern(*entries, dynamics.view, *dynamics.observation.shape[2:])
    asked = _Asked(
        problem.discount, steps, last_weight, spread, spread and bool(dynamics.observation_reward.any())
    )
    _carry_forward(reach, tables, pattern, asked, *room, totals)
    *sums, switches = np.split(from_blocks(totals, len(dynamics)), n_pairs * np.arange(1, 5), axis=1)
    return VisitSums._make([*sums, switches.reshape(len(dynamics), -1, _PARTS).sum(axis=2)])


@inline_kernel
def _listed(first: Ints, item: int) -> range:
    # Unsigned indices spare each access a test for counting from the end.
    return range(np.uint64(first[np.uint64(item)]), np.uint64(first[np.uint64(item + 1)]))


@bare_kernel
def _carry_forward(
    reach: Reach,
    tables: BlockedTables,
    pattern: _Pattern,
    asked: _Asked,
    buffers: Floats,
    landed: Floats,
    ones: Floats,
    all_totals: Floats,
) -> None:
    """A buffer holds each active slot's chance, and `width` rows on, that chance times the return so far.

    `landed` holds the same two for one node's landings. Both are left all zero for the next block.
    """
    action, first_slot, slot_state, slot_chance, first_landing, landing_state = reach[:6]
    first_edge, edge_observation, edge_target, active = reach[6:]
    initials, moves, sees, paid_moves, paid_sees = tables
    first_entry, next_state, first_chance, view, n_states, n_observations = pattern
    discount, steps, last_weight, spread, sights_pay = asked
    width, n_actions, n_pairs = buffers.shape[1] // 2, view.shape[1], n_states * view.size
    counts_switches = all_totals.shape[1] > 4 * n_pairs
    for block in range(len(all_totals)):
        move, see, paid_move, paid_see = moves[block], sees[block], paid_moves[block], paid_sees[block]
        totals, weight = all_totals[block], 1.0
        for start in range(first_slot[active[0, 1]]):
            add_product(buffers[0], start, initials[block], slot_state[start], ones, 0, slot_chance[start])
        for step in range(steps):
            now, then = buffers[step % 2], buffers[1 - step % 2]
            layer, stage, goes_on = min(step, len(active) - 1), step % len(view), step < steps - 1
            chances, payments = np.uint64(first_chance[stage]), np.uint64(stage * len(next_state))
            weight *= 1.0 if goes_on else last_weight
            offset = first_slot[active[layer, 0]]
            next_offset = first_slot[active[min(step + 1, len(active) - 1), 0]]
            for node in range(active[layer, 0], active[layer, 1]):
                act = action[node]
                for slot in _listed(first_slot, node):
                    held, pair = np.int64(slot) - offset, slot_state[slot] * n_actions + act
                    row = stage * n_states * n_actions + pair
                    add_product(totals, row, now, held, ones, 0, weight)
                    if spread:
                        add_product(totals, 2 * n_pairs + row, now, held, ones, 0, weight * weight)
                        add_product(totals, 3 * n_pairs + row, now, width + held, ones, 0, weight)
                    add_product(totals, n_pairs + row, now, held, ones, 0, 1.0)
                    if goes_on:
                        for entry in _listed(first_entry, pair):
                            state = next_state[entry]
                            add_product(landed, state, now, held, move, chances + entry, 1.0)
                            if spread:
                                add_product(
                                    landed, n_states + state, now, width + held, move, chances + entry, 1.0
                                )
                                add_product(
                                    landed, n_states + state, now, held, paid_move, payments + entry, weight
                                )
                    clear_row(now, held)
                    if spread:
                        clear_row(now, width + held)
                if not goes_on:
                    continue
                for edge in _listed(first_edge, node):
                    target = edge_target[edge]
                    seen = (view[stage, act] * n_observations + edge_observation[edge]) * n_states
                    switch = 4 * n_pairs + (act * n_actions + action[target]) * _PARTS
                    for slot in _listed(first_slot, target):
                        held, state = np.int64(slot) - next_offset, slot_state[slot]
                        chance = slot_chance[slot]
                        add_product(then, held, landed, state, see, seen + state, chance)
                        if spread:
                            add_product(
                                then, width + held, landed, n_states + state, see, seen + state, chance
                            )
                        if sights_pay:
                            add_product(
                                then, width + held, landed, state, paid_see, seen + state, chance * weight
                            )
                        if counts_switches:
                            add_product(
                                totals,
                                switch + (held & (_PARTS - 1)),
                                landed,
                                state,
                                see,
                                seen + state,
                                chance,
                            )
                for landing in _listed(first_landing, node):
                    clear_row(landed, landing_state[landing])
                    clear_row(landed, n_states + landing_state[landing])
            weight *= discount
