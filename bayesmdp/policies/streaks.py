"""Policy graphs that only count how often one observation comes in a row, put into words."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from bayesmdp.core.arrays import Bools, Floats, Ints
from bayesmdp.core.display import Block, Displayed
from bayesmdp.policies.graphs import reachable
from bayesmdp.problems import POMDP
from bayesmdp.problems.checks import Names


class Phase(NamedTuple):
    """While taking `action`: after `fewest` to `most` of the observation in a row, change to one of `then`.

    The count depends on the earlier history where `fewest < most`, and is infinite if no change comes.
    Any other observation leads to the action `otherwise`, and starts the count again.
    """

    action: int
    fewest: float
    most: float
    then: tuple[int, ...]
    otherwise: int


@dataclass(frozen=True, repr=False)
class StreakRule(Displayed):
    """What a policy does, by the streaks of `observation`. The first phase is the one that it starts in.

    With a `horizon`, the rule describes the first half of the steps.
    """

    model: POMDP
    observation: int
    phases: tuple[Phase, ...]
    horizon: int | None

    def _blocks(self) -> Sequence[Block]:
        def action(number: int) -> str:
            return _named("action", self.model.actions, number)

        seen = _named("observation", self.model.observations, self.observation)
        if len(self.phases) == 1 and not self.phases[0].then:
            sentences = [f"Always take {action(self.phases[0].action)}."]
        else:
            sentences = [f"Start with {action(self.phases[0].action)}."]
        for phase in self.phases:
            if phase.then:
                following = " or ".join(map(action, phase.then))
                sentences.append(
                    f"Change from {action(phase.action)} to {following} after {seen} {_times(phase)}."
                )
        leaving = [phase for phase in self.phases if phase.otherwise != phase.action]
        for target in dict.fromkeys(phase.otherwise for phase in leaving):
            sources = " or ".join(action(phase.action) for phase in leaving if phase.otherwise == target)
            sentences.append(f"After anything but {seen}, change from {sources} to {action(target)}.")
        if any(phase.fewest < phase.most for phase in self.phases):
            sentences.append("The count depends on what was seen before.")
        if self.horizon:
            sentences.append(f"That holds for the first half of the {self.horizon:,} steps.")
        return [" ".join(sentences)]


def _named(kind: str, names: Names, number: int) -> str:
    return f"{kind} {number}" if isinstance(names, range) else f'"{names[number]}"'


def _times(phase: Phase) -> str:
    if phase.most == 1:
        return "once"
    most = " or more" if phase.most == np.inf else f" to {phase.most:.0f}" * (phase.most > phase.fewest)
    return f"{phase.fewest:.0f}{most} times in a row"


def streak_rule(policy: Any) -> StreakRule | None:
    """An `AlphaPolicy` as a rule such as "move after 5 misses in a row", or None if it is not of that kind."""
    if policy.successor is None or policy.model.is_timed:
        return None
    described = reachable(policy.successor, np.array([policy.start]))
    successor = policy.successor.copy()
    if policy.horizon:
        described[: policy.nodes(policy.horizon // 2 + 1).start] = False
        successor[policy.nodes(1)] = np.arange(policy.nodes(1).stop)[:, None]
    for observation in range(successor.shape[1]):
        if phases := _phases(policy, successor, described, observation):
            return StreakRule(policy.model, observation, phases, policy.horizon)
    return None


def _phases(policy: Any, successor: Ints, described: Bools, observation: int) -> tuple[Phase, ...]:
    action, repeated = policy.actions, successor[:, observation]
    others = policy.model.observation.any(axis=1) & (np.arange(successor.shape[1]) != observation)
    taken = list(dict.fromkeys([int(action[policy.start]), *np.unique(action[described]).tolist()]))
    opens_streak, otherwise = np.arange(len(action)) == policy.start, {}
    for own in taken:
        targets = successor[described & (action == own)][:, others[own]].ravel()
        otherwise[own] = int(action[targets[0]]) if len(targets) else own
        if (action[targets] != otherwise[own]).any():
            return ()
        opens_streak[targets] = True
    changes = action[repeated] != action
    opens_streak[repeated[described & changes]] = True
    length = _streak_lengths(repeated, changes)
    phases = []
    for own in taken:
        lengths = length[opens_streak & described & (action == own)]
        then = np.unique(action[repeated[described & changes & (action == own)]]).tolist()
        phases.append(Phase(own, float(lengths.min()), float(lengths.max()), tuple(then), otherwise[own]))
    return tuple(phases)


def _streak_lengths(repeated: Ints, changes: Bools) -> Floats:
    """`[node]`: the steps along `repeated` until the action changes."""
    length, ahead = np.where(changes, 1.0, np.inf), repeated
    for doubling in range(len(repeated).bit_length()):
        length, ahead = np.minimum(length, 2**doubling + length[ahead]), ahead[ahead]
    return length
