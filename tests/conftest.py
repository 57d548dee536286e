import sys
from pathlib import Path

import matplotlib
import pytest
from hypothesis import settings

matplotlib.use("Agg")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The folder of other people's data, beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("../shared is absent")
    return folder


@pytest.fixture(scope="session")
def lake_analysis():
    """Thirty trips in a lake with a clear school, analysed with a cost of 0.2."""
    import bayesmdp as bm

    records = bm.Lake().simulate(p_stay=0.95, p_high=0.4, p_low=0.1, trips=30, steps=100, seed=1)
    return bm.analyze(records, switch_cost=0.2, seed=1)


@pytest.fixture(autouse=True)
def closed_figures():
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")


@pytest.fixture(scope="session")
def awkward_analysis():
    """A lake whose sites, trips and one policy have names that HTML, matplotlib or a spreadsheet would act on."""
    import bayesmdp as bm

    table = bm.Lake().simulate(p_stay=0.95, p_high=0.6, p_low=0.1, trips=8, steps=80, seed=1).table
    table = table.assign(
        site=table["site"].map({"A": "<b>$\\oops$", "B": "_湖 & co"}),
        trip="$^" + table["trip"].astype(str) + "$<i>",
    )
    policies = {"=<script>$\\x$": bm.Threshold(0.2)}
    return bm.analyze(table, policies=policies, switch_cost=0.3, horizon=20, seed=1)
