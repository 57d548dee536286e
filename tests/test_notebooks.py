"""Every notebook runs, with small settings. Their cells share this process, and so its compiled models."""

import shutil
from pathlib import Path

import nbformat
import pytest
from matplotlib import pyplot

ROOT = Path(__file__).resolve().parents[1]
NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))


def code_cells(path):
    notebook = nbformat.read(path, as_version=4)
    nbformat.validate(notebook)
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_the_notebook_runs_and_draws(path, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "models", tmp_path / "models")
    (tmp_path / "notebooks").mkdir()
    monkeypatch.chdir(tmp_path / "notebooks")
    monkeypatch.syspath_prepend(tmp_path / "notebooks")
    monkeypatch.setenv("BAYESMDP_QUICK", "1")
    names, figures = {"__name__": "__main__"}, 0
    for number, cell in enumerate(code_cells(path), 1):
        exec(compile(cell.source, f"{path.name}, cell {number}", "exec"), names)
        figures += len(pyplot.get_fignums())
        pyplot.close("all")
    assert figures > 1


def test_the_notebooks_are_listed_in_the_manual_and_store_no_outputs():
    listing = (ROOT / "docs" / "notebooks.md").read_text(encoding="utf-8")
    assert len(NOTEBOOKS) == 7
    assert [path.name for path in NOTEBOOKS if path.name not in listing] == []
    assert [path.name for path in NOTEBOOKS if any(cell.outputs for cell in code_cells(path))] == []
