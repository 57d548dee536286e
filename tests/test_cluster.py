"""A real Dask cluster of worker processes on this machine."""

import json
import os
import signal
import threading
import time

import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

import bayesmdp as bm
from bayesmdp.cli import main
from tests.examples import lake


@pytest.fixture(scope="module")
def client():
    settings = {"host": "127.0.0.1", "dashboard_address": None, "env": {"NUMBA_NUM_THREADS": "1"}}
    with LocalCluster(n_workers=2, threads_per_worker=1, **settings) as cluster, Client(cluster) as client:
        yield client


def test_sweeps_and_ensembles_equal_the_serial_ones(client, lake_analysis):
    ensemble = bm.Ensemble([lake(p_stay) for p_stay in np.linspace(0.8, 0.99, 150)])
    shared, serial = (
        (
            bm.solve_each(ensemble, horizon=20, executor=executor).value,
            bm.sweep(
                {"0.3": bm.Threshold(0.3)},
                lake_analysis.fit.ensemble,
                horizon=20,
                switch_cost=[0, 0.5, 1],
                executor=executor,
            ).table,
        )
        for executor in (client.get_executor(pure=False), None)
    )
    np.testing.assert_array_equal(shared[0], serial[0])
    pd.testing.assert_frame_equal(shared[1], serial[1])


def test_many_files_equal_the_serial_ones(client, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for seed in (1, 2):
        bm.Lake().simulate(p_high=0.6, trips=5, seed=seed).save(f"{seed}.csv")
    outputs = []
    for options in (["--scheduler", client.scheduler.address], []):
        assert main(["analyze", "1.csv", "2.csv", "--seed", "1", "--json", *options]) == 0
        outputs.append(json.loads(capsys.readouterr().out))
    assert outputs[0] == outputs[1]


def test_rivals_and_backtests_equal_the_serial_ones(client):
    records = bm.Run().simulate(rate=[1, 8], trips=5, steps=30, seed=1)
    shared, serial = (
        bm.backtest(records, effort_cost=3, seed=1, executor=executor)
        for executor in (client.get_executor(pure=False), None)
    )
    pd.testing.assert_frame_equal(shared.forecasts, serial.forecasts)
    pd.testing.assert_frame_equal(shared.table, serial.table)


def test_a_killed_worker_loses_nothing(client):
    records, killed = bm.Lake().simulate(trips=3, seed=1), []

    def kill_a_busy_worker():
        pids, give_up = client.run(os.getpid), time.monotonic() + 60
        while not killed and time.monotonic() < give_up:
            killed.extend([pids[worker] for worker, tasks in client.processing().items() if tasks][:1])
        os.kill(killed[0], signal.SIGKILL)

    killer = threading.Thread(target=kill_a_busy_worker)
    killer.start()
    shared = bm.calibrate(bm.Lake(), records, repeats=8, seed=1, executor=client.get_executor(pure=False))
    killer.join()
    assert killed
    pd.testing.assert_frame_equal(shared.ranks, bm.calibrate(bm.Lake(), records, repeats=8, seed=1).ranks)
