"""One small model whose posterior is known, and whose data make it easy, many-peaked or impossible."""

import numpy as np

from bayesmdp.native.recipe import Recipe


def normal_mixture(means, scales=1.0, weights=1.0, **options):
    """A density over `x[axis]` with a normal peak at each of `means[peak, axis]`."""
    means = np.array(means, float)
    scales = np.broadcast_to(scales, len(means)).astype(float)
    heights = np.log(weights) - means.shape[1] * np.log(scales)
    data, coords = (
        {"means": means, "scales": scales, "heights": heights},
        {"axis": list("abcdefgh")[: means.shape[1]]},
    )

    def build():
        import pymc as pm

        with pm.Model(coords=coords) as model:
            means, scales, heights = (pm.Data(name, values) for name, values in data.items())
            x = pm.Flat("x", dims="axis")
            pm.Deterministic("total", x.sum())
            pm.Potential(
                "density", pm.math.logsumexp(heights - ((x - means) ** 2).sum(axis=1) / (2 * scales**2))
            )
        return model

    return Recipe(build, data, coords, key="normal mixture", **options)
