import signal
import subprocess
import sys

import pytest

import bayesmdp as bm
from bayesmdp.core.atomic import atomic_path


@pytest.fixture
def earlier(tmp_path):
    path = tmp_path / "result.txt"
    path.write_text("earlier")
    return path


def test_a_finished_write_replaces_the_file_and_leaves_nothing_else(earlier):
    with atomic_path(earlier) as scratch:
        scratch.write_text("later")
        assert earlier.read_text() == "earlier"
    assert earlier.read_text() == "later"
    assert list(earlier.parent.iterdir()) == [earlier]


def test_ctrl_c_keeps_the_earlier_file(earlier):
    with pytest.raises(KeyboardInterrupt), atomic_path(earlier) as scratch:
        scratch.write_text("half")
        raise KeyboardInterrupt
    assert earlier.read_text() == "earlier"
    assert list(earlier.parent.iterdir()) == [earlier]


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_a_killed_process_keeps_the_earlier_file(earlier):
    script = """
import os, signal, sys
from bayesmdp.core.atomic import atomic_path
with atomic_path(sys.argv[1]) as scratch:
    scratch.write_text("half")
    os.kill(os.getpid(), signal.SIGKILL)
"""
    assert subprocess.run([sys.executable, "-c", script, earlier]).returncode == -signal.SIGKILL
    assert earlier.read_text() == "earlier"
    with atomic_path(earlier) as scratch:
        scratch.write_text("later")
    assert list(earlier.parent.iterdir()) == [earlier]


def test_a_missing_folder_is_named(tmp_path):
    with (
        pytest.raises(bm.InputError, match=r"nowhere.*No such file"),
        atomic_path(tmp_path / "nowhere" / "a.txt"),
    ):
        pass
