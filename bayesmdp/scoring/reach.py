"""The part of a controller and a problem that trips can reach together."""

from typing import NamedTuple

import numpy as np

from bayesmdp.core.arrays import Bools, Floats, Ints
from bayesmdp.native.kernels import bare_kernel
from bayesmdp.policies.controller import Controller
from bayesmdp.policies.rules import RandomPolicy
from bayesmdp.policies.table import TablePolicy, check_available
from bayesmdp.scoring.dynamics import Dynamics

type Finite = Controller | RandomPolicy | TablePolicy


class ChanceGraph(NamedTuple):
    """A controller whose next node may also depend on chance and, in an MDP, on the state.

    An observation leads to several nodes, its sides, and each is entered with its own `chance` in the state.
    """

    action: Ints  # [node]
    successor: Ints  # [node, observation, side]
    start: Ints  # [side]
    chance: Floats  # [node, s], or [1, s] for all nodes

    @classmethod
    def of(cls, policy: Finite, dynamics: Dynamics) -> ChanceGraph:
        world, (n_states, n_observations) = dynamics.expansion, dynamics.observation.shape[2:]
        n_actions = world.problem.n_actions
        if isinstance(policy, Controller):
            own, successor = np.arange(len(policy.action))[:, None], policy.successor
            # Where the agent has no say, its controller stays in its node.
            if dynamics.states_seen:
                successor = np.where(world.ready, successor[:, world.origin], own)
                return cls._reading_first_state(policy.action, successor[:, :, None], successor[policy.start])
            successor = np.hstack([successor, own])[:, :n_observations, None].copy()
            return cls(policy.action.copy(), successor, np.array([policy.start]), np.ones((1, n_states)))
        if isinstance(policy, RandomPolicy):
            by_step, repeats = np.array([policy.chances(stage) for stage in world.problem.stages]), True
        else:
            by_step = policy.probabilities.reshape(-1, len(policy.states), n_actions)[:, world.origin]
            repeats = policy.repeats
        # A node for each action and, where the table changes with the step, each step.
        nodes = np.arange(len(by_step) * n_actions).reshape(-1, n_actions)
        following = np.vstack([nodes[1:], nodes[0 if repeats else -1]]).repeat(n_actions, axis=0)
        successor = following[:, None].repeat(n_observations, axis=1)
        chance = by_step.transpose(0, 2, 1).reshape(-1, n_states).copy()
        return cls(nodes.ravel() % n_actions, successor, nodes[0], chance)

    @classmethod
    def _reading_first_state(cls, action: Ints, successor: Ints, first_nodes: Ints) -> ChanceGraph:
        """Each state starts in a copy of its first node, which only that state can enter."""
        nodes, count = np.append(np.arange(len(action)), first_nodes), len(first_nodes)
        chance = np.vstack([np.ones((len(action), count)), np.eye(count)])
        return cls(action[nodes], successor[nodes], len(action) + np.arange(count), chance)


class Reach(NamedTuple):
    """The reachable nodes, in the order of their first visit. Each `first_x[node]` starts that node's list of x.

    A slot is a node with a state in which it can act, and a landing is a state to which its action can lead.
    """

    action: Ints
    first_slot: Ints
    slot_state: Ints
    slot_chance: Floats
    first_landing: Ints
    landing_state: Ints
    first_edge: Ints
    edge_observation: Ints
    edge_target: Ints
    active: Ints  # [step, 2]: the range of nodes that can hold a trip. The last row goes on for ever.

    @classmethod
    def of(cls, graph: ChanceGraph, dynamics: Dynamics, steps: int) -> Reach:
        chance = np.broadcast_to(graph.chance, (len(graph.action), dynamics.problem.n_states))
        slots, landings = np.zeros((2, *chance.shape), bool)
        slots[graph.start] = dynamics.initial.any(axis=0) & (chance[graph.start] > 0)
        edges, depth = np.zeros(graph.successor.shape, bool), np.full(len(slots), steps)
        queue, starts = np.empty(slots.size, int), np.flatnonzero(slots)
        queue[: len(starts)] = starts
        can_see = dynamics.observation.any(axis=0)[np.unique(dynamics.view, axis=0)].any(axis=0)
        possible = dynamics.first_entry, dynamics.next_state, can_see
        marks = slots, landings, edges, depth
        _search(graph.action, graph.successor, graph.chance, *possible, steps, queue, len(starts), *marks)

        # Nodes that share an action stand together, so that its transitions stay in the cache.
        order = np.lexsort((graph.action, depth))
        renumbered, nodes = np.argsort(order), order[: np.count_nonzero(depth < steps)]
        first_slot, slot_state = _lists(slots[nodes])
        if not dynamics.problem.has_stages:  # Otherwise only the sums tell what is done when.
            check_available(dynamics.problem, slot_state, graph.action[nodes].repeat(np.diff(first_slot)))
        first_edge, edge_place = _lists(edges[nodes].reshape(len(nodes), -1))
        edge_target = renumbered[graph.successor[nodes][edges[nodes]]]
        return cls(
            graph.action[nodes],
            first_slot,
            slot_state,
            chance[nodes.repeat(np.diff(first_slot)), slot_state],
            *_lists(landings[nodes]),
            first_edge,
            edge_place // edges.shape[2],
            edge_target,
            _active_ranges(first_edge, edge_target, int(np.count_nonzero(depth == 0)), steps),
        )

    def work(self, dynamics: Dynamics, steps: int) -> int:
        """The vector products that carry one block of draws through `steps` steps."""
        slots = np.diff(self.first_slot)
        pairs = self.slot_state * dynamics.problem.n_actions + self.action.repeat(slots)
        moving = np.append(0, np.cumsum(np.diff(dynamics.first_entry)[pairs] + 3))[self.first_slot]
        seeing = np.append(0, np.cumsum(slots[self.edge_target]))[self.first_edge]
        by_step = np.diff((moving + seeing)[self.active])
        return int(by_step.sum() + by_step[-1, 0] * (steps - len(by_step)))

    @property
    def width(self) -> int:
        """The most slots that are active in one step."""
        return int(np.diff(self.first_slot[self.active]).max())


def _lists(members: Bools) -> tuple[Ints, Ints]:
    rows, columns = np.divmod(np.flatnonzero(members), members.shape[1])
    return np.searchsorted(rows, np.arange(len(members) + 1)), columns


def _active_ranges(first_edge: Ints, edge_target: Ints, n_starts: int, steps: int) -> Ints:
    """One layer at a time for a layered controller. Once a range comes again, all nodes stay active."""
    ranges = [(0, n_starts)]
    seen = set(ranges)
    while len(ranges) < steps:
        targets = edge_target[first_edge[ranges[-1][0]] : first_edge[ranges[-1][1]]]
        following = (int(targets.min()), int(targets.max()) + 1) if len(targets) else ranges[-1]
        if following in seen:
            ranges.append((0, len(first_edge) - 1))
            break
        ranges.append(following)
        seen.add(following)
    return np.array(ranges)


@bare_kernel
def _search(
    action: Ints,
    successor: Ints,
    chance: Floats,
    first_entry: Ints,
    next_state: Ints,
    can_see: Bools,
    steps: int,
    queue: Ints,
    queued: int,
    slots: Bools,
    landings: Bools,
    edges: Bools,
    depth: Ints,
) -> None:
    """Search breadth first from the queued slots, and mark all that `steps` steps can reach."""
    n_actions, n_states, n_observations = can_see.shape
    head, step, step_end = 0, 0, queued
    while head < queued:
        if head == step_end:
            step, step_end = step + 1, queued
        node, state = queue[head] // n_states, queue[head] % n_states
        head += 1
        depth[node] = min(depth[node], step)
        if step == steps - 1:
            continue
        pair = state * n_actions + action[node]
        for entry in range(first_entry[pair], first_entry[pair + 1]):
            landing = next_state[entry]
            if landings[node, landing]:
                continue
            landings[node, landing] = True
            for observation in range(n_observations):
                if can_see[action[node], landing, observation]:
                    for side in range(successor.shape[2]):
                        target = successor[node, observation, side]
                        if chance[min(target, len(chance) - 1), landing] > 0:
                            edges[node, observation, side] = True
                            if not slots[target, landing]:
                                slots[target, landing] = True
                                queue[queued] = target * n_states + landing
                                queued += 1
