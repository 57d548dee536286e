"""A wetland bird is in decline, and three rival models say why: predators, lost habitat, or neither.

Each year's count shows a little of which is true, so the best policy experiments, within a budget. Run this file
to solve it.
"""

import numpy as np

import bayesmdp as bm

STATES = ["lost", "rare", "scarce", "common", "abundant"]
COST = {"wait": 0, "trap predators": 1, "restore habitat": 2}
# Each model's prior weight, and under each action the chance that the population rises by one class in a year.
MODELS = {
    "predators": (0.5, [0.1, 0.6, 0.15]),
    "habitat": (0.3, [0.1, 0.1, 0.7]),
    "climate": (0.2, [0.15, 0.15, 0.15]),
}


def population(rises):
    """A year is worth the population's class. It falls by one in a third of the years in which it does not rise."""
    transition, top = np.zeros((len(STATES), len(COST), len(STATES))), len(STATES) - 1
    for state in range(1, len(STATES)):
        for action, rise in enumerate(rises):
            for step, chance in (1, rise), (0, (1 - rise) * 2 / 3), (-1, (1 - rise) / 3):
                transition[state, action, min(state + step, top)] += chance
    is_lost = np.arange(len(STATES)) == 0
    measures = {
        "cost": bm.Measure(np.outer(~is_lost, list(COST.values()))),
        "lost": bm.Measure(is_lost, "ever"),
    }
    worth = np.arange(len(STATES))
    return bm.MDP(
        transition, worth, initial="scarce", terminal="lost", states=STATES, actions=COST, measures=measures
    )


def rival_models():
    weights, rises = zip(*MODELS.values(), strict=True)
    return bm.Ensemble(map(population, rises), weights=weights, names=MODELS)


if __name__ == "__main__":
    rivals = rival_models()
    solution = bm.solve(rivals, horizon=15, limits={"cost": 8})
    print(solution)
    agent = bm.Agent(solution, rivals, state="scarce", seed=1)
    for count in ("scarce", "rare", "scarce"):
        advice = rivals.actions[agent.action]
        agent.update(count)
        print(f"{advice}, then {count}:", {name: round(weight, 2) for name, weight in agent.weights.items()})
