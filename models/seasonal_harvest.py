"""A harvest through the seasons: the stock grows in spring and summer, and winter pays the best price.

The fishery is closed while the fish spawn, and a long trip keeps the boat out for two seasons. Run this file to
solve it.
"""

import numpy as np

import bayesmdp as bm

BIOMASS = np.linspace(0, 100, 21)
ACTIONS = ["rest", "short trip", "long trip"]
HARVEST_RATE, COST, SEASONS_AWAY = np.array([0, 0.15, 0.4]), np.array([0, 4, 9]), [1, 1, 2]
# The growth rate, the price, and whether fishing is allowed.
SEASONS = {
    "spring": (0.5, 1.0, False),
    "summer": (0.3, 0.8, True),
    "autumn": (0.1, 1.0, True),
    "winter": (0.0, 1.5, True),
}


def grown(biomass, rate):
    return biomass * (1 + rate * (1 - biomass / BIOMASS[-1]))


def season(number, discount):
    rates = [rate for rate, _, _ in SEASONS.values()]
    _, price, is_open = list(SEASONS.values())[number]
    catch = np.outer(BIOMASS, HARVEST_RATE)
    expected = grown(BIOMASS[:, None] - catch, rates[number])
    expected[:, -1] = grown(
        expected[:, -1], rates[(number + 1) % len(rates)]
    )  # The long trip's second season.
    transition = np.exp(-0.5 * ((BIOMASS - expected[..., None]) / (0.1 * expected[..., None] + 0.5)) ** 2)
    return bm.MDP(
        transition / transition.sum(axis=2, keepdims=True),
        price * catch - COST,
        discount,
        initial="60",
        available=[True, is_open, is_open],
        duration=SEASONS_AWAY,
        states=[f"{biomass:g}" for biomass in BIOMASS],
        actions=ACTIONS,
        measures={"catch": bm.Measure(catch), "depleted": bm.Measure(BIOMASS < 30, "ever")},
    )


def seasonal_harvest(discount=0.98):
    return bm.Stages([season(number, discount) for number in range(len(SEASONS))], repeat=True)


if __name__ == "__main__":
    harvest = seasonal_harvest()
    solution = bm.solve(harvest)
    for name, actions in zip(SEASONS, solution.policy.table, strict=True):
        first = {ACTIONS[action]: f"{BIOMASS[actions == action].min():g}" for action in np.unique(actions)}
        print(f"In {name}, from this biomass up: {first}")
    print(bm.solve(harvest, horizon=40, limits={"depleted": 0.02}))
