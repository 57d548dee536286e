import subprocess
import sys
from pathlib import Path

import arviz as az
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import bayesmdp as bm
from bayesmdp.modelling import fit_file


@pytest.fixture
def saved(lake_analysis, tmp_path):
    lake_analysis.fit.save(tmp_path / "fit.nc")
    return tmp_path / "fit.nc"


def test_a_fit_comes_back_whole(lake_analysis, saved):
    fit, loaded = lake_analysis.fit, bm.load_fit(saved)
    xr.testing.assert_equal(loaded.idata, fit.idata)
    pd.testing.assert_frame_equal(loaded.records.table, fit.records.table)
    assert (loaded.family, loaded.seed, loaded.settings) == (fit.family, fit.seed, fit.settings)
    assert bm.analyze(loaded).to_dict() == lake_analysis.to_dict()


def test_plain_arviz_opens_it(lake_analysis, saved):
    means = az.summary(az.from_netcdf(saved), round_to="none")["mean"]
    np.testing.assert_allclose(means["p_stay"], lake_analysis.estimates["mean"]["p_stay"])


def test_a_newer_format_is_refused_by_name(lake_analysis, saved, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(fit_file, "FORMAT_VERSION", 3)
        lake_analysis.fit.save(saved)
    with pytest.raises(bm.InputError, match="format 3, from a newer bayesmdp"):
        bm.load_fit(saved)


@pytest.mark.parametrize("kept", [0, 0.01, 0.5, 0.99])
def test_a_file_cut_short_is_refused(saved, kept):
    saved.write_bytes(saved.read_bytes()[: int(kept * saved.stat().st_size)])
    with pytest.raises(bm.InputError, match="damaged"):
        bm.load_fit(saved)


def test_500_damaged_copies_are_all_refused(saved):
    whole, rng = saved.read_bytes(), np.random.default_rng(1)
    places = [*rng.integers(len(whole), size=400), *rng.integers(len(whole) - 9000, len(whole), 100)]
    for copy, at in enumerate(places):
        content, sector = bytearray(whole), slice(at - at % 512, at - at % 512 + 512)
        content[sector] = bytes(len(whole[sector])) if copy % 2 else whole[sector]
        content[at] ^= (content == whole) << copy % 8
        saved.write_bytes(content)
        with pytest.raises(bm.InputError, match="damaged"):
            bm.load_fit(saved)


def test_a_fit_and_its_report_name_the_file_and_not_its_folder(lake_analysis, tmp_path):
    (folder := tmp_path / "private folder").mkdir()
    lake_analysis.fit.records.save(folder / "log.csv")
    for path in bm.analyze(folder / "log.csv", switch_cost=1, horizon=5, seed=1).save(tmp_path / "out"):
        assert b"private folder" not in path.read_bytes()
    assert bm.load_fit(tmp_path / "out" / "fit.nc").records.source == "log.csv"


def test_one_changed_draw_is_noticed(lake_analysis, saved):
    draw, content = lake_analysis.fit.parameters()["p_stay"][7].tobytes(), saved.read_bytes()
    assert draw in content
    saved.write_bytes(content.replace(draw, np.float64(0.5).tobytes()))
    with pytest.raises(bm.InputError, match="damaged"):
        bm.load_fit(saved)


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on file size")
def test_a_full_disk_leaves_the_earlier_fit(saved):
    script = """
import resource, sys, bayesmdp as bm
fit = bm.load_fit(sys.argv[1])
resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))
fit.save(sys.argv[1])
"""
    before = saved.read_bytes()
    run = subprocess.run([sys.executable, "-B", "-c", script, saved], capture_output=True, text=True)
    assert "InputError: Cannot write" in run.stderr
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


def test_format_1_still_opens():
    fit = bm.load_fit(Path(__file__).parents[1] / "data" / "fit_format_1.nc")
    assert (fit.records.rows, fit.records.sites, fit.settings) == (300, ["A", "B"], {"switch_cost": 0.2})
    assert fit.summary()["lower"]["p_high"] < 0.7 < fit.summary()["upper"]["p_high"]
    assert fit.check("hidden state").passed
    assert bm.analyze(fit).recommended == "count misses"
