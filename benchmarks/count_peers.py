"""Albion's run and Kuskokwim's lake as users write them without this package, with this package's priors.

Each is written once for PyMC's `scan` and NumPyro's `lax.scan`, in its fastest plain form: gamma functions only of
the distinct counts, rows of equal effort merged, and trips side by side. The lake samples its day effects.
"""

from types import SimpleNamespace

import numpy as np
import pandas as pd


class _Counts:
    """What both models need of a table with effort and catch."""

    def __init__(self, table):
        self.rows = table.dropna(subset=["effort", "catch"]).assign(
            date=lambda rows: pd.to_datetime(rows["date"])
        )
        self.counts, self.repeats = np.unique(self.rows["catch"].astype(float), return_counts=True)
        self.log_rate = np.log(self.rows["catch"].sum() / self.rows["effort"].sum())

    def rates_and_shape(self, kit):
        """The log rates in order, and the shape, with the part of the likelihood that only the shape touches."""
        low, rise = kit.flat("low"), kit.flat("log_rise")
        log_rates = kit.xp.stack([low, low + kit.xp.exp(rise)])
        shape = kit.variable("shape", "LogNormal", 1.0, 1.5)
        kit.report("rate", kit.xp.exp(log_rates))
        terms = kit.gammaln(self.counts + shape) - kit.gammaln(shape) + shape * kit.xp.log(shape)
        kit.factor(
            "counts", (self.repeats * terms).sum() + rise - ((log_rates - self.log_rate) ** 2).sum() / 4.5
        )
        return log_rates, shape


class RunPeer(_Counts):
    names = ("p_stay", "rate", "shape")

    def __init__(self, table):
        super().__init__(table)
        trip = pd.factorize(self.rows["trip"])[0]
        step = (self.rows["date"] - self.rows.groupby("trip")["date"].transform("min")).dt.days
        self.seen, self.catch, self.effort = np.zeros((3, step.max() + 1, trip.max() + 1))
        self.seen[step, trip], self.catch[step, trip] = 1, self.rows["catch"]
        self.effort[step, trip] = self.rows["effort"]
        self.start = {"low": self.log_rate - 2, "log_rise": 1.0, "shape": 1.5, "p_stay": np.full(2, 0.9)}

    def __call__(self, kit):
        xp, (log_rates, shape) = kit.xp, self.rates_and_shape(kit)
        stay = kit.variable("p_stay", "Beta", np.full(2, 2.0), np.ones(2))
        low, high = (
            self.catch * log_rate
            - (self.catch + self.seen * shape) * xp.log(shape + self.effort * xp.exp(log_rate))
            for log_rate in (log_rates[0], log_rates[1])
        )
        ratio = xp.exp(high - low)

        def step(ratio, belief, stay_low, stay_high):
            return 1 - stay_low + (stay_low + stay_high - 1) * belief * ratio / (belief * ratio + 1 - belief)

        beliefs = kit.scan(step, [ratio], np.full(self.seen.shape[1], 0.5), [stay[0], stay[1]])
        kit.factor("catches", (low + xp.log(beliefs * ratio + 1 - beliefs)).sum())


class LakePeer(_Counts):
    names = ("p_stay", "rate", "shape", "day_sd", "site_effect")

    def __init__(self, table):
        super().__init__(table)
        (step, dates), (site, sites) = (pd.factorize(self.rows[name], sort=True) for name in ("date", "site"))
        self.size, self.gap = (
            (len(dates), len(sites)),
            np.append(np.diff(dates).astype("m8[D]").astype(float), 1),
        )
        merged = self.rows.groupby([step * len(sites) + site, "effort"])["catch"].agg(["size", "sum"])
        self.cell, self.effort = (merged.index.get_level_values(level).to_numpy() for level in (0, 1))
        self.repeat, self.catch = merged.to_numpy(float).T
        self.basis = np.linalg.qr(np.eye(len(sites)) - 1 / len(sites))[0][:, :-1]
        totals = self.rows.groupby(step)[["catch", "effort"]].sum()
        self.start = {
            "low": self.log_rate,
            "log_rise": -0.7,
            "shape": 1.5,
            "p_stay": 0.9,
            "day_sd": 0.9,
            "contrast": np.zeros(len(sites) - 1),
            "day": np.log((totals["catch"] + 1) / totals["effort"]).to_numpy(),
        }

    def __call__(self, kit):
        xp, (log_rates, shape), (n_steps, n_sites) = kit.xp, self.rates_and_shape(kit), self.size
        stay, day_shape = (
            kit.variable("p_stay", "Beta", 2.0, 1.0),
            kit.variable("day_sd", "HalfNormal", 0.7) ** -2,
        )
        site_effect = self.basis @ kit.variable("contrast", "Normal", np.zeros(n_sites - 1), 0.7)
        kit.report("site_effect", site_effect)
        day = kit.flat(
            "day", n_steps
        )  # The day's own log rate, which the records decide far better than its effect.
        effect = day - log_rates[0]
        constant = day_shape * xp.log(day_shape) - kit.gammaln(day_shape)
        kit.factor("days", (constant + day_shape * (effect - xp.exp(effect))).sum())

        def cells(log_rate):
            log_rate = log_rate.reshape((-1,))
            spread = (self.catch + self.repeat * shape) * xp.log(
                shape + self.effort * xp.exp(log_rate)[self.cell]
            )
            caught = np.bincount(self.cell, self.catch, n_steps * n_sites)
            return (caught * log_rate - kit.totals(spread, self.cell, n_steps * n_sites)).reshape(self.size)

        low = cells(day[:, None] + site_effect)
        ratio = xp.exp(cells(day[:, None] + site_effect + log_rates[1] - log_rates[0]) - low)
        memory = ((n_sites * stay - 1) / (n_sites - 1)) ** self.gap

        def step(ratio, memory, belief):
            return (1 - memory) / n_sites + memory * belief * ratio / (belief * ratio).sum()

        beliefs = kit.scan(step, [ratio, memory], np.full(n_sites, 1 / n_sites), [])
        kit.factor("catches", low.sum() + xp.log((beliefs * ratio).sum(axis=1)).sum())


def pymc_model(peer):
    import pymc as pm
    import pytensor
    import pytensor.tensor as pt

    def scan(step, sequences, first, constants):
        first = pt.as_tensor(first)
        later = pytensor.scan(step, [one[:-1] for one in sequences], [first], constants, return_updates=False)
        return pt.concatenate([first[None], later])

    kit = SimpleNamespace(
        xp=pt,
        gammaln=pt.gammaln,
        variable=lambda name, form, *numbers: getattr(pm, form)(name, *numbers, initval=peer.start[name]),
        flat=lambda name, *shape: pm.Flat(name, shape=shape, initval=peer.start[name]),
        report=pm.Deterministic,
        factor=pm.Potential,
        totals=lambda values, index, length: pt.zeros(length)[index].inc(values),
        scan=scan,
    )
    with pm.Model() as model:
        peer(kit)
    return model


def numpyro_model(peer):
    import jax
    import numpyro
    from numpyro import distributions

    def scan(step, sequences, first, constants):
        return jax.lax.scan(lambda belief, now: (step(*now, belief, *constants), belief), first, sequences)[1]

    def flat(name, *shape):
        return numpyro.sample(name, distributions.ImproperUniform(distributions.constraints.real, (), shape))

    kit = SimpleNamespace(
        xp=jax.numpy,
        gammaln=jax.scipy.special.gammaln,
        variable=lambda name, form, *numbers: numpyro.sample(name, getattr(distributions, form)(*numbers)),
        flat=flat,
        report=numpyro.deterministic,
        factor=numpyro.factor,
        totals=lambda values, index, length: jax.ops.segment_sum(
            values, index, length, indices_are_sorted=True
        ),
        scan=scan,
    )
    peer(kit)
