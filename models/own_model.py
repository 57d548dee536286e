"""When to service a pump: a PyMC model of your own, turned into a decision by `analyze`.

    python models/own_model.py [LOG.csv]

A pump is sound after a service, and one day becomes worn. Nobody sees that happen, but a worn pump sets off more
alarms and delivers less. The log has a row for each day, with the columns `run`, which changes at each service, and
`alarms`. With no file, a log is simulated.
"""

import sys

import numpy as np
import pandas as pd
import pymc as pm
from scipy.stats import poisson

import bayesmdp as bm

# In days of a sound pump's output.
WORN_OUTPUT, SERVICE_COST = 0.5, 4.0


def simulated_log(wear=0.03, rate=(0.5, 1.5), runs=12, days=60, seed=1):
    rng = np.random.default_rng(seed)
    run, day = np.indices((runs, days))
    worn = day >= rng.geometric(wear, (runs, 1))
    return pd.DataFrame({"run": run.ravel(), "alarms": rng.poisson(np.where(worn, rate[1], rate[0])).ravel()})


def pump_model(log):
    """The hidden states are summed out. A worn pump's rate is the higher by construction."""
    with pm.Model(coords={"state": ["sound", "worn"]}) as model:
        wear = pm.Beta("wear", 2, 20)
        rate = pm.Deterministic("rate", pm.Gamma("rise", 2, 2, shape=2).cumsum(), dims="state")
        transition = pm.math.stack([[1 - wear, wear], [0, 1]])
        emission = pm.Poisson.dist(rate)
        bm.HiddenMarkov(
            "alarms", transition, emission, initial=[1, 0], trip=log["run"], observed=log["alarms"]
        )
    return model


def pump_problem(draw, service_cost=SERVICE_COST):
    """One draw's decision problem. Each morning: run the pump, or service it and then run it."""
    wear, rate = draw["wear"], np.asarray(draw["rate"])[:, None]
    alarms = np.hstack([poisson.pmf([0, 1, 2], rate), poisson.sf(2, rate)])
    return bm.POMDP(
        transition=[[[1 - wear, wear], [1, 0]], [[0, 1], [1, 0]]],
        observation=[alarms, alarms],
        reward=[[1, 1 - service_cost], [WORN_OUTPUT, 1 - service_cost]],
        initial="sound",
        states=["sound", "worn"],
        actions=["run", "service"],
        observations=["0", "1", "2", "3 or more"],
        measures={"services": bm.Measure([[0, 1], [0, 1]])},
    )


def every(days):
    """Service by the calendar: a node for each number of days since the last service, whatever the alarms."""
    age = np.arange(days + 1)
    return bm.Controller((age == days).astype(int), np.tile(age[:, None] % days + 1, 4))


if __name__ == "__main__":
    model = pump_model(pd.read_csv(sys.argv[1]) if sys.argv[1:] else simulated_log())
    print(bm.analyze(model, problem=pump_problem, policies={"every 30 days": every(30)}, horizon=180, seed=1))
