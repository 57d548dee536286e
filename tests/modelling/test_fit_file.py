import subprocess
import sys
from pathlib import Path

import arviz as az
import h5netcdf
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import bayesmdp as bm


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


def test_a_newer_format_is_refused_by_name(saved):
    with h5netcdf.File(saved, "r+") as file:
        file.attrs["bayesmdp_format"] = 2
    with pytest.raises(bm.InputError, match="format 2, from a newer bayesmdp"):
        bm.load_fit(saved)


@pytest.mark.parametrize("kept", [0, 0.01, 0.5, 0.99])
def test_a_file_cut_short_is_refused(saved, kept):
    saved.write_bytes(saved.read_bytes()[: int(kept * saved.stat().st_size)])
    with pytest.raises(bm.InputError, match="damaged"):
        bm.load_fit(saved)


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
    assert bm.analyze(fit).recommended == "optimal"
