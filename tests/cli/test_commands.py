import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import pandas as pd
import pytest

import bayesmdp as bm
from bayesmdp import __main__ as entry
from bayesmdp.cli import main
from bayesmdp.report import page

ROOT = Path(__file__).parents[2]


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Runs a command line in a scratch folder, and gives its status, output and errors."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "models", "models")
    return lambda line: (main(shlex.split(line)), *capsys.readouterr())


@pytest.fixture
def results(run, lake_analysis):
    lake_analysis.fit.records.save("catches.csv")
    Path("results").mkdir()
    lake_analysis.fit.save("results/fit.nc")
    return Path("results")


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_the_manuals_first_session_runs(run):
    (block,) = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/command-line.md").read_text(), re.DOTALL)
    for line in block.splitlines():
        status, _, errors = run(line.removeprefix("bayesmdp "))
        assert status == 0, errors
    assert sorted(contents(Path("results"))) == ["fit.nc", "policies.csv", "report.html", "summary.png"]
    assert (
        "bayesmdp analyze catches.csv --switch-cost 0.25 --seed 1" in Path("results/report.html").read_text()
    )


def test_the_demo_finds_its_own_truth(run):
    found = json.loads(run("demo --json")[1])
    for estimate in found["parameters"].values():
        assert estimate["median"] == pytest.approx(estimate["truth"], abs=0.04)
    assert found["policies"]["optimal"]["mean"] > found["policies"]["stay"]["upper"]


def test_json_has_the_designed_shape_and_the_numbers_of_python(run, results, lake_analysis):
    found = json.loads(run("analyze catches.csv --switch-cost 0.2 --seed 1 --json")[1])
    assert {"rows": 3000, "trips": 30, "sites": ["A", "B"]}.items() <= found["records"].items()
    assert set(found["parameters"]["p_stay"]) == {"mean", "median", "lower", "upper", "ess", "r_hat"}
    assert {"mean", "lower", "upper", "p_best", "regret"} <= set(found["policies"]["stay"])
    assert found["policies"] == lake_analysis.to_dict()["policies"]
    assert found["warnings"] == []
    assert list(json.loads(run("inspect catches.csv --json")[1])) == ["records"]


def test_compare_keeps_the_fits_costs_unless_given_others(run, results):
    def decision(options):
        return json.loads(run(f"compare results/fit.nc --json {options}")[1])["decision"]

    assert {"switch_cost": 0.2, "horizon": 20}.items() <= decision("--horizon 20").items()
    assert decision("--switch-cost 1")["switch_cost"] == 1


@pytest.mark.parametrize(("catches", "action"), [([1, 1, 0], "A"), ([0] * 12, "B")])
def test_advice_follows_todays_casts(run, results, catches, action):
    Path("today.csv").write_text("site,trout\n" + "".join(f"A,{catch}\n" for catch in catches))
    advice = json.loads(run("advise results/fit.nc today.csv --column catch=trout --json")[1])
    assert advice["action"] == action == max(advice["belief"], key=advice["belief"].get)


def test_solve_gives_the_published_values(run):
    tiger = json.loads(run("solve models/tiger.pomdp --tol 1e-4 --json --out tiger.policy")[1])
    assert tiger["lower"] - 1e-6 <= 19.371368 <= tiger["upper"] + 1e-6 <= tiger["lower"] + 2e-4
    assert bm.load_policy("tiger.policy").value([0.5, 0.5]) == pytest.approx(19.371368, abs=1e-4)
    impatient = json.loads(run("solve models/tiger.pomdp --discount 0.75 --json")[1])
    assert impatient["lower"] == pytest.approx(1.933439, abs=1e-3)
    forest = json.loads(run("solve models/forest.mdp --criterion average --json")[1])
    assert forest["value"] == pytest.approx([3.24] * 3)


@pytest.mark.parametrize(
    ("line", "text", "cause"),
    [
        ("analyze absent.csv", "", "absent.csv"),
        ("analyze bad.csv", "site,weight\nleft,1\n", "catch"),
        ("analyze bad.csv", "site,catch\nleft,1\nright,-2\n", "negative"),
        ("analyze bad.csv", "site,catch\n", "no rows"),
        ("analyze catches.csv --column catch", "", "NAME=VALUE"),
        ("analyze catches.csv --effort-cost 1", "", "no setting 'effort_cost'"),
        ("analyze catches.csv --horizon many", "", "--horizon"),
        ("analyze catches.csv --seed -1", "", "seed"),
        ("compare catches.csv", "", "not a saved fit"),
        ("compare results/fit.nc --policy Hunch(3)", "", "Hunch"),
    ],
)
def test_bad_input_gets_one_message_and_leaves_earlier_results(run, results, line, text, cause):
    Path("bad.csv").write_text(text)
    before = contents(results)
    status, output, errors = run(f"{line} --out results --overwrite")
    assert (status, output, errors.count("\n")) == (2, "", 1)
    assert cause in errors
    assert contents(results) == before


@pytest.mark.parametrize(
    "line", ["analyze catches.csv --out results", "demo --out results", "simulate --out results/fit.nc"]
)
def test_nothing_is_overwritten_unasked(run, results, line):
    before = contents(results)
    status, _, errors = run(line)
    assert status == 2
    assert "--overwrite" in errors
    assert contents(results) == before


def test_ctrl_c_while_writing_replaces_no_file(run, results, monkeypatch):
    def interrupted(self):
        raise KeyboardInterrupt

    monkeypatch.setattr(page, "summary_png", interrupted)
    before = contents(results)
    assert run("compare results/fit.nc --switch-cost 1 --out results --overwrite")[0] == 130
    assert contents(results) == before


def test_one_bad_file_among_many_does_not_lose_the_others(run, results):
    status, output, errors = run("analyze absent.csv catches.csv --out many --json")
    assert (status, list(json.loads(output))) == (2, ["catches.csv"])
    assert "absent.csv" in errors
    assert Path("many/catches/fit.nc").exists()


def test_a_site_name_cannot_command_the_terminal(run):
    Path("odd.csv").write_text("site,catch\na\x1b[2Jb,1\nright,0\n")
    status, output, _ = run("inspect odd.csv")
    assert status == 0
    assert "\x1b" not in output


@pytest.mark.parametrize(
    ("line", "unused"),
    [
        ("--help", {"numpy", "pandas", "pymc"}),
        ("solve models/tiger.pomdp", {"pandas", "matplotlib", "pymc"}),
        ("analyze catches.csv --out new", {"pymc", "pytensor", "arviz"}),
    ],
)
def test_commands_import_only_what_they_need(run, results, line, unused):
    script = "import sys; from bayesmdp.cli import main; print(main(sys.argv[1:]), *sys.modules)"
    output = subprocess.run(
        [sys.executable, "-c", script, *line.split()], capture_output=True, text=True
    ).stdout
    status, *modules = output.splitlines()[-1].split()
    assert (status, unused & set(modules)) == ("0", set())


def test_a_terminal_that_lacks_a_letter_still_gets_the_result(run):
    Path("odd.csv").write_text("site,catch\nŁeba,1\nright,0\n", encoding="utf-8")
    environment = os.environ | {"PYTHONIOENCODING": "cp1252", "PYTHONPATH": str(ROOT)}
    done = subprocess.run(
        [sys.executable, "-m", "bayesmdp", "inspect", "odd.csv"], capture_output=True, env=environment
    )
    assert (done.returncode, b"\\u0141eba" in done.stdout) == (0, True)


def test_ctrl_c_while_the_libraries_load_gives_no_traceback(monkeypatch, capsys):
    class Interrupting:
        def __getattr__(self, name):
            raise KeyboardInterrupt

    monkeypatch.setitem(sys.modules, "bayesmdp.cli", Interrupting())
    monkeypatch.setattr(entry, "gc", Mock())
    assert entry.run() == 130
    assert capsys.readouterr().err == "Interrupted.\n"


def test_a_plain_toml_date_is_planned_for_and_saved(run):
    days = pd.date_range("2020-06-01", periods=40)
    pd.DataFrame({"date": days, "catch": days.day % 4}).to_csv("days.csv", index=False)
    Path("date.toml").write_text(
        "[model]\nhidden = false\n[decision]\ncovariates = { date = 2021-06-05 }\nhorizon = 5\n"
    )
    status, _, errors = run("analyze days.csv --model date.toml --out saved")
    assert status == 0, errors
    assert bm.load_fit("saved/fit.nc").decision().date == "2021-06-05"


def test_too_many_sites_are_refused_before_any_fit(run, monkeypatch):
    Path("many.csv").write_text("site,catch\n" + "".join(f"s{n % 31},{n % 2}\n" for n in range(200)))
    monkeypatch.setattr(bm.Lake, "rivals", None)
    status, _, errors = run("analyze many.csv")
    assert (status, "at most 30 sites, not 31" in errors) == (2, True)


def test_an_empty_name_in_a_formula_is_named(run, results):
    status, _, errors = run("analyze catches.csv --option 'formula=I(``)'")
    assert (status, "formula" in errors) == (2, True)
