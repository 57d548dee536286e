import pytest
from matplotlib import pyplot

import bayesmdp as bm


@pytest.fixture(autouse=True)
def closed_figures():
    yield
    pyplot.close("all")


@pytest.fixture(scope="session")
def awkward_analysis():
    """A lake whose sites, trips and one policy have names that HTML, matplotlib or a spreadsheet would act on."""
    table = bm.Lake().simulate(p_stay=0.95, p_high=0.6, p_low=0.1, trips=8, steps=80, seed=1).table
    table = table.assign(
        site=table["site"].map({"A": "<b>$\\oops$", "B": "_湖 & co"}),
        trip="$^" + table["trip"].astype(str) + "$<i>",
    )
    policies = {"=<script>$\\x$": bm.Threshold(0.2)}
    return bm.analyze(table, policies=policies, switch_cost=0.3, horizon=20, seed=1)
