"""The rules of choice written out one cast at a time, with nothing from the package."""

import numpy as np


def plain_log_chances(rule, values, table, sites):
    """The log chance of each choice but a trip's first. A blank catch is a missed step."""
    n, found = len(sites), []
    for _, trip in table.groupby("trip", observed=True):
        value, trace, belief, last, caught = np.full(n, 0.5), np.zeros(n), np.full(n, 1 / n), None, None
        for name, catch in zip(trip["site"], trip["catch"], strict=True):
            if not np.isnan(catch):
                site = sites.index(name)
                here = np.arange(n) == site
                if last is not None:
                    if rule == "win-stay":
                        odds = last * values["after_catch" if caught else "after_miss"]
                    else:
                        own = {"delta": value, "trace": trace, "belief": belief}[rule]
                        odds = values.get("sharpness", 1) * own + values["stickiness"] * last
                    names = ["bias"] if n == 2 else [f"bias_{k}" for k in range(2, n + 1)]
                    odds = np.exp(odds + np.array([0, *(values.get(name, 0) for name in names)]))
                    lapse = values.get("lapse", 0)
                    found.append(np.log((1 - lapse) * odds[site] / odds.sum() + lapse / n))
                last, caught = here, catch
                if rule == "delta":
                    value[site] += values["learning_rate"] * (catch - value[site])
                elif rule == "trace":
                    trace = values["decay"] * trace + values["weight"] * here * catch
                elif rule == "belief":
                    chance = np.where(here, values["p_high"], values["p_low"])
                    belief = belief * (chance if catch else 1 - chance)
                    belief /= belief.sum()
            if rule == "belief":
                belief = values["p_stay"] * belief + (1 - values["p_stay"]) * (1 - belief) / (n - 1)
    return np.array(found)


def angler(chance_of_moving, trips=20, steps=150, seed=1, p_stay=0.95, p_high=0.8, p_low=0.2):
    """The columns of records from someone who moves by the exact belief in their own site after each cast."""
    rng, rows = np.random.default_rng(seed), []
    for trip in range(trips):
        school, site, belief = rng.integers(2), 0, 0.5
        for _ in range(steps):
            school ^= rng.random() > p_stay
            belief = p_stay * belief + (1 - p_stay) * (1 - belief)
            catch = rng.random() < (p_high if school == site else p_low)
            rows.append((trip, "AB"[site], int(catch)))
            there, away = (p_high, p_low) if catch else (1 - p_high, 1 - p_low)
            belief = belief * there / (belief * there + (1 - belief) * away)
            if rng.random() < chance_of_moving(belief):
                site, belief = 1 - site, 1 - belief
    return dict(zip(("trip", "site", "catch"), zip(*rows, strict=True), strict=True))
