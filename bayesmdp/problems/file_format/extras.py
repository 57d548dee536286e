"""What the format cannot say, kept in comments that other programs pass over.

Each is a line such as `# bayesmdp states: {"low_stock": "low stock"}`. They cite states and actions by the
names in the file, so that they stay true when someone reorders those.
"""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from bayesmdp.core.errors import InputError
from bayesmdp.problems import MDP, POMDP, Measure, checks
from bayesmdp.problems.file_format.preamble import Preamble

_LINE = re.compile(
    r"# bayesmdp (states|actions|observations|unavailable|start|known|measures|reward_variance):(.*)"
)


def extra_lines(problem: MDP | POMDP, written: Mapping[str, list[str]]) -> Iterator[str]:
    """The comments for `problem`, whose states, actions and observations are `written` under these names."""
    states, actions = written["states"], written["actions"]
    extras: dict[str, Any] = {
        kind: {new: old for new, old in zip(names, getattr(problem, kind), strict=True) if new != old}
        for kind, names in written.items()
        if not isinstance(getattr(problem, kind), range)
    }
    extras["unavailable"] = [[states[s], actions[a]] for s, a in np.argwhere(~problem.available)]
    if problem.observation is None and np.count_nonzero(problem.initial) > 1 and np.ptp(problem.initial) > 0:
        extras["start"] = {states[s]: problem.initial[s] for s in np.flatnonzero(problem.initial)}
    if problem.known is not None:
        extras["known"] = dict(zip(states, problem.known.tolist(), strict=True))
    if problem.reward_variance is not None:
        spread = problem.reward_variance
        extras["reward_variance"] = [[states[s], actions[a], spread[s, a]] for s, a in np.argwhere(spread)]
    extras["measures"] = {
        name: [m.kind, np.asarray(m.values).tolist()] for name, m in problem.measures.items()
    }
    return (f"# bayesmdp {key}: {json.dumps(value)}" for key, value in extras.items() if value)


def read_extras(text: str, name: str, preamble: Preamble) -> dict[str, Any]:
    """The arguments of `MDP` or `POMDP` that the comments in `text` give."""
    settings: dict[str, Any] = {}
    for comment in _LINE.finditer(text):
        try:
            settings |= _setting(comment[1], json.loads(comment[2]), preamble)
        except (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError) as error:
            line = text.count("\n", 0, comment.start()) + 1
            raise InputError(
                f"{name}, line {line}: the '# bayesmdp {comment[1]}:' comment does not fit this file ({error}). "
                "Correct it or remove it."
            ) from error
    return settings


def _setting(key: str, value: Any, preamble: Preamble) -> dict[str, Any]:
    states, actions = (
        {str(n): i for i, n in enumerate(names)} for names in (preamble.states, preamble.actions)
    )
    is_mdp = preamble.observations is None
    if key == "unavailable" and is_mdp:
        available = np.ones((len(states), len(actions)), bool)
        for state, action in value:
            available[states[state], actions[action]] = False
        return {"available": available}
    if key == "reward_variance":
        spread = np.zeros((len(states), len(actions)))
        for state, action, variance in value:
            spread[states[state], actions[action]] = variance
        return {key: spread}
    if key == "start" and preamble.initial is None:
        initial = np.zeros(len(states))
        initial[[states[state] for state in value]] = list(value.values())
        return {"initial": initial}
    if key == "known" and not is_mdp:
        return {"known": [int(value[state]) for state in states]}
    if key == "measures":
        return {key: {name: Measure(values, str(kind)) for name, (kind, values) in value.items()}}  # type: ignore[arg-type]
    if not (names := getattr(preamble, key, None)):
        raise InputError("the file's own statements say otherwise")
    return {key: checks.as_names(key[:-1], [value.get(name, name) for name in names], len(names))}
