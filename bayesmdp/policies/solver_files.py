"""The `.alpha` and `.pg` files of pomdp-solve, which other programs read."""

import numpy as np

from bayesmdp.core.arrays import Floats, Ints
from bayesmdp.problems.writing import plain_decimal


def alpha_text(actions: Ints, vectors: Floats) -> str:
    """Each vector's action, its values and a blank line."""
    pairs = zip(actions.tolist(), vectors.tolist(), strict=True)
    return "".join(f"{action}\n{' '.join(map(plain_decimal, vector))} \n\n" for action, vector in pairs)


def graph_text(actions: Ints, successors: np.ndarray) -> str:
    """Each node's number, action and successors."""
    rows = enumerate(zip(actions.tolist(), successors.tolist(), strict=True))
    return "".join(f"{node} {action}  {' '.join(map(str, onward))} \n" for node, (action, onward) in rows)
