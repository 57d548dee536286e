"""The `.alpha` and `.pg` files of pomdp-solve, which other programs read."""

from collections.abc import Callable

import numpy as np

from bayesmdp.core.errors import InputError
from bayesmdp.policies.alpha import AlphaPolicy
from bayesmdp.policies.controller import Controller
from bayesmdp.policies.policy import Policy
from bayesmdp.problems.writing import plain_decimal


def alpha_text(policy: Policy) -> str:
    """Each vector's action, its values and a blank line. With a horizon, they are those of the first step."""
    if not isinstance(policy, AlphaPolicy):
        raise InputError(
            f"Only a POMDP solver's policy has alpha vectors, and this is a {type(policy).__name__}."
        )
    nodes = policy.nodes()
    pairs = zip(policy.actions[nodes].tolist(), policy.vectors[nodes].tolist(), strict=True)
    return "".join(f"{action}\n{' '.join(map(plain_decimal, vector))} \n\n" for action, vector in pairs)


def graph_text(policy: Policy) -> str:
    """Each node's number, action and successors, in the order of `alpha_text`. A controller starts at node 0."""
    if isinstance(policy, Controller):
        swapped = np.arange(len(policy.action))
        swapped[[0, policy.start]] = policy.start, 0
        actions, successors = policy.action[swapped], swapped[policy.successor[swapped]]
    elif isinstance(policy, AlphaPolicy):
        actions = policy.actions[policy.nodes()]
        if policy.successor is None or policy.horizon == 1:
            successors = np.full((len(actions), policy.model.n_observations), "-")
        else:
            # As in pomdp-solve, a step's successors are numbered among the vectors of the next step.
            next_nodes = policy.nodes(policy.horizon and policy.horizon - 1)
            successors = policy.successor[policy.nodes()] - next_nodes.start
    else:
        raise InputError(
            f"A {type(policy).__name__} has no graph. A POMDP solver's policy or a Controller has one."
        )
    rows = enumerate(zip(actions.tolist(), successors.tolist(), strict=True))
    return "".join(f"{node} {action}  {' '.join(map(str, onward))} \n" for node, (action, onward) in rows)


SOLVER_FILES: dict[str, Callable[[Policy], str]] = {".alpha": alpha_text, ".pg": graph_text}
