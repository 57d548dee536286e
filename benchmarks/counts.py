"""Effective samples per second on real counts, against the same models in PyMC `scan` and NumPyro.

    python -m benchmarks.counts [albion] [kuskokwim] [--draws N] [--peers NAME ...]

Compiling is left out for all. Our time includes the search for peaks, the tuning
and the diagnostics. The peers are given a start near the peak.
"""

import argparse

import numpy as np
import pandas as pd

import bayesmdp as bm
from bayesmdp.inference.mixing import mixing_of
from benchmarks.count_peers import LakePeer, RunPeer, numpyro_model, pymc_model
from benchmarks.peers import run_numpyro, run_nutpie
from benchmarks.timing import SEEDS, SHARED, print_table, timed

CASES = {"albion": (bm.Run(), RunPeer), "kuskokwim": (bm.Lake(), LakePeer)}
PEERS = {
    "scan": lambda peer, **sizes: run_nutpie(pymc_model(peer), peer.names, **sizes),
    "scan-low-rank": lambda peer, **sizes: run_nutpie(pymc_model(peer), peer.names, low_rank=True, **sizes),
    "numpyro": lambda peer, **sizes: run_numpyro(numpyro_model, peer, peer.names, peer.start, **sizes),
    "numpyro-dense": lambda peer, **sizes: run_numpyro(
        numpyro_model, peer, peer.names, peer.start, True, **sizes
    ),
}


def as_table(draws, names):
    """`[chain, draw, number]`."""
    return np.concatenate([np.atleast_3d(draws[name]) for name in names], axis=2)


def one_round(family, records, peer, peers, draws, seed):
    """A row for each sampler."""
    seconds, fit = timed(lambda: family.fit(records, seed=seed, draws=draws), repeats=1)
    ours = as_table(fit.idata["posterior"], peer.names)
    results = {"bayesmdp": (ours, seconds)}
    for name in peers:
        found, seconds = PEERS[name](peer, draws=draws, seed=seed)
        results[name] = as_table(found, peer.names), seconds

    for name, (table, seconds) in results.items():
        mixing = mixing_of(table)
        apart = np.abs(table.mean(axis=(0, 1)) - ours.mean(axis=(0, 1))) / ours.std(axis=(0, 1))
        figures = {"seconds": seconds, "least ESS": mixing.ess.min(), "ESS/s": mixing.ess.min() / seconds}
        yield {"sampler": name, **figures, "R-hat": mixing.r_hat.max(), "sds apart": apart.max()}


def compare(case, peers, draws):
    family, peer_type = CASES[case]
    path = SHARED / "data" / f"{case}.csv"
    records, peer = bm.read_records(path), peer_type(pd.read_csv(path))
    family.fit(records, seed=0, draws=draws)
    runs = pd.DataFrame(
        [row for seed in SEEDS for row in one_round(family, records, peer, peers, draws, seed)]
    )
    rows = runs.groupby("sampler", sort=False, as_index=False).median()
    rows["our lead"] = rows["ESS/s"][0] / rows["ESS/s"]
    rows["R-hat"] = rows["R-hat"].map("{:.3f}".format)
    print_table(f"{case}, in medians over {len(SEEDS)} seeds", rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES))
    parser.add_argument("--draws", type=int, default=1000)
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=list(PEERS))
    arguments = parser.parse_args()
    if not SHARED.is_dir():
        parser.exit(message="Skipped: ../shared is absent.\n")
    for case in arguments.cases:
        compare(case, arguments.peers, arguments.draws)
