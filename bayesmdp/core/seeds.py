"""Seeds, and random streams that do not depend on how work is shared out."""

import numpy as np

from bayesmdp.core.errors import whole_number

type Seed = int | np.random.Generator | None


def generator(seed: Seed) -> np.random.Generator:
    """The generator for a user's `seed=`. `None` draws fresh entropy."""
    if seed is None or isinstance(seed, np.random.Generator):
        return np.random.default_rng(seed)
    return np.random.default_rng(whole_number("seed", seed, least=0))


def child_seeds(seed: Seed, count: int) -> list[int]:
    """A seed for each of `count` jobs, so that their results do not depend on where they run."""
    return generator(seed).integers(2**62, size=count).tolist()


def stated_seed(seed: Seed) -> int:
    """`seed` as a number that can be reported, so that a run with no seed can be repeated too."""
    if seed is None or isinstance(seed, np.random.Generator):
        return int(generator(seed).integers(10**9))
    return whole_number("seed", seed, least=0)
