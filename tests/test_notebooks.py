"""Every notebook runs cleanly, with small settings. They share one kernel, and so its imports and compiled models."""

import os
import re
import shutil
from pathlib import Path

import nbformat
import pytest
from jupyter_client import AsyncKernelManager
from jupyter_core.utils import run_sync
from nbclient import NotebookClient
from nbformat.v4 import new_code_cell, new_notebook

ROOT = Path(__file__).resolve().parents[1]
NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))
# A tqdm bar or counter, or a step that was announced.
UNFINISHED = r"\[\d\d:\d\d[<,]|\w\.\.\.$"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Runs cells in a fresh namespace, and gives the outputs that a saved notebook would hold."""
    folder = tmp_path_factory.mktemp("project")
    shutil.copytree(ROOT / "models", folder / "models")
    (folder / "notebooks").mkdir()
    # Under pytest's variable, ipykernel would not pass on what compiled code writes to standard error.
    env = {
        name: value for name, value in os.environ.items() if name not in ("MPLBACKEND", "PYTEST_CURRENT_TEST")
    }
    kernel = AsyncKernelManager()
    run_sync(kernel.start_kernel)(cwd=folder / "notebooks", env=env | {"BAYESMDP_QUICK": "1"})

    def outputs_of(cells):
        notebook = new_notebook(cells=[new_code_cell("%reset -f"), *cells])
        client = NotebookClient(notebook, kernel, timeout=600)
        try:
            client.execute()
        finally:
            client.kc.stop_channels()
        return [output for cell in notebook.cells for output in cell.get("outputs", [])]

    yield outputs_of
    run_sync(kernel.shutdown_kernel)(now=True)


def blemishes(outputs):
    texts = [output.get("data", {}).get("text/plain", "") for output in outputs]
    errors = [output.text for output in outputs if output.get("name") == "stderr"]
    widgets = [
        text
        for text, output in zip(texts, outputs, strict=True)
        if "widget-view" in str([*output.get("data", {})])
    ]
    bars = [text for text in texts if re.search(UNFINISHED, text)]
    return errors + bars + [text for text in widgets if "Run this cell" not in text]


def pictures(outputs):
    return [output.data["image/png"] for output in outputs if "image/png" in output.get("data", {})]


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_the_notebook_draws_and_leaves_no_error_bar_or_broken_widget(path, run):
    outputs = run(nbformat.read(path, as_version=4).cells)
    assert blemishes(outputs) == []
    assert len(pictures(outputs)) > 1


def test_a_bar_shows_while_it_runs_and_then_leaves_nothing(run):
    start = """
import time
from bayesmdp.core.progress import announced, progress
notice, bar = announced("Compiling"), progress("Sampling", 10)
time.sleep(1.1)
bar.update(3);"""
    assert len(blemishes(run([new_code_cell(start)]))) == 2
    assert [output.data for output in run([new_code_cell(f"{start} bar.close(); notice.close()")])] == [
        {},
        {},
    ]


def test_a_saved_explorer_keeps_its_last_picture(run):
    show = new_code_cell("import bayesmdp as bm\n(explorer := bm.explore(seed=1))")
    first = pictures(run([show]))
    last = pictures(run([show, new_code_cell("explorer.controls['p_high'].value = 0.6")]))
    assert len(first) == len(last) == 1 and first != last


def test_the_notebooks_are_listed_in_the_manual_and_store_no_outputs():
    listing = (ROOT / "docs" / "notebooks.md").read_text(encoding="utf-8")
    assert [path.name for path in NOTEBOOKS if path.name not in listing] == []
    for path in NOTEBOOKS:
        nbformat.validate(notebook := nbformat.read(path, as_version=4))
        assert not any(cell.get("outputs") for cell in notebook.cells), path.name
