"""Reading a million rows, beside `pandas.read_csv` told the file's dialect: `python -m benchmarks.reading`."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import bayesmdp as bm
from benchmarks.timing import print_table, timed

ROWS = 1_000_000


def cases(rows, seed=0):
    """Each case's name, table, and the arguments with which pandas writes and reads it."""
    rng = np.random.default_rng(seed)
    trip, step = np.divmod(np.arange(rows), 100)
    casts = pd.DataFrame(
        {"trip": trip, "site": rng.choice(["left", "right"], rows), "catch": rng.binomial(1, 0.2, rows)}
    )
    log = pd.DataFrame(
        {
            "date": np.datetime64("1995-01-01") + np.sort(rng.integers(11_000, size=rows)),
            "site": rng.choice(["A", "B", "C", "Bjørn"], rows),
            "effort": rng.gamma(3, 1, rows).round(6),
            "catch": rng.poisson(8, rows),
            "gear": rng.choice(["drift", "set"], rows),
            "depth": rng.normal(12, 2, rows).round(1),
        }
    )
    moments = np.datetime64("2015-01-01T00:00:00") + np.cumsum(rng.integers(1, 500, rows))
    yield "trip, site, catch", casts, {}
    yield "with steps, shuffled", casts.assign(step=step).sample(frac=1, random_state=seed), {}
    yield "dates, effort, covariates", log, {}
    saved = log.assign(date=log["date"].dt.strftime("%d.%m.%Y"))
    yield "the same as German Excel saves it", saved, {"sep": ";", "decimal": ",", "encoding": "cp1252"}
    yield "a time stamp on each row", log.assign(date=moments), {}


def pandas_in_one_thread(path, dialect):
    # pandas shares the work among threads only when it is given a path.
    with path.open("rb") as file:
        return pd.read_csv(file, **dialect)


def compared(path, dialect):
    threaded, frame = timed(lambda: pd.read_csv(path, **dialect), repeats=5)
    serial, _ = timed(lambda: pandas_in_one_thread(path, dialect), repeats=5)
    ours, records = timed(lambda: bm.read_records(path), repeats=5)
    assert (records.rows, records.total_catch) == (len(frame), frame["catch"].sum())
    times = {"bayesmdp s": ours, "pandas s": threaded, "ratio": ours / threaded}
    return times | {"pandas in one thread s": serial, "ratio to that": ours / serial}


def main():
    results = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "catches.csv"
        for name, table, dialect in cases(ROWS):
            table.to_csv(path, index=False, **dialect)
            results.append({"file": name} | compared(path, dialect))
    print_table(f"Reading {ROWS:,} rows", results)


if __name__ == "__main__":
    main()
