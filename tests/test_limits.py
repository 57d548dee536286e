"""Input past a stated limit is refused, by a process that has little memory and time to do it in."""

import json
import subprocess
import sys
import zipfile

import openpyxl
import pytest

from bayesmdp.core.local_files import MOST_BYTES

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's caps on a process")

CAPPED = """
import json, resource, sys
import bayesmdp as bm
readers = {".pomdp": bm.read_problem, ".csv": bm.read_records, ".xlsx": bm.read_records}
bm.read_records({"catch": [1]})
held = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (held + 300_000_000,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
messages = {}
for name in sys.argv[1:]:
    try:
        readers[name[name.index("."):]](name)
    except (bm.InputError, MemoryError) as error:
        messages[name] = repr(error)
print(json.dumps(messages))
"""


def problem(states, actions=1, observations=1, entries="T: * uniform\nO: * uniform"):
    sizes = f"states: {states}\nactions: {actions}\nobservations: {observations}"
    return lambda path: path.write_text(f"discount: 0.9\nvalues: reward\n{sizes}\n{entries}\n")


def hollow_file(path):
    with path.open("wb") as file:
        file.truncate(MOST_BYTES + 1)


def far_cell(address):
    def write(path):
        book = openpyxl.Workbook()
        book.active["A1"], book.active["A2"], book.active[address] = "catch", 1, "stray"
        book.save(path)

    return write


def swollen_workbook(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("xl/worksheets/sheet1.xml", " " * 1000)
        archive.infolist()[0].file_size = MOST_BYTES + 1


CASES = {
    "bytes.csv": (hollow_file, "limit of 500 MB"),
    "bytes.pomdp": (hollow_file, "limit of 500 MB"),
    "rows.csv": (lambda path: path.write_text("catch\n" + "0\n" * 10_000_001), "10,000,001 rows"),
    "columns.csv": (lambda path: path.write_text("catch" + ",x" * 5_000 + "\n1\n"), "5,001 columns"),
    "cells.csv": (lambda path: path.write_text("catch" + ",x" * 900 + "\n" + "1\n" * 200_000), "cells, over"),
    "line.csv": (lambda path: path.write_text("1," * 10_000_000), "columns, over"),
    "sites.csv": (
        lambda path: path.write_text("site,catch\n" + "".join(f"s{at},1\n" for at in range(1001))),
        "1,001 sites",
    ),
    "gap.csv": (lambda path: path.write_text("step,catch\n0,1\n1000000001,0\n"), "row 3: step is"),
    "unpacked.xlsx": (swollen_workbook, "unpacks to more"),
    "corner.xlsx": (far_cell("XFD1048576"), "GB of memory"),
    "far.xlsx": (far_cell("CA1000000"), "GB of memory"),
    "wide.xlsx": (far_cell("XFD3"), "16,384 columns"),
    "states.pomdp": (problem(10**12), "line 3: the limit"),
    "product.pomdp": (problem(10**6, 10**3), "line 3: 1,000,000 states x"),
    "observations.pomdp": (problem(10**4, 10, 10**6), "past the limit"),
    "uniform.pomdp": (problem(10**6), "line 6: the T: entries set"),
    "empty.pomdp": (problem(5_000_000, 10, entries=""), "without giving"),
    "identities.pomdp": (problem(10**6, entries="T: * identity\n" * 100), "the T: entries set"),
    "blind.pomdp": (problem(1000, 1, 50_000, entries="T: * identity"), "without giving"),
}


@pytest.fixture(scope="module")
def messages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("limits")
    for name, (write, _) in CASES.items():
        write(folder / name)
    return json.loads(subprocess.check_output([sys.executable, "-c", CAPPED, *CASES], cwd=folder))


@pytest.mark.parametrize("name", CASES)
def test_refused(messages, name):
    assert CASES[name][1] in messages[name]
