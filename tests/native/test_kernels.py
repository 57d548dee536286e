import os
import subprocess
import sys

CALLEE = """
from bayesmdp.native.kernels import inline_kernel
@inline_kernel
def answer():
    return {}
"""
CALLER = """
from bayesmdp.native.kernels import kernel
from callee import answer
@kernel
def ask():
    return answer()
print(ask(), sum(ask.stats.cache_hits.values()))
"""


def answer_and_cache_hits(folder, answer):
    (folder / "callee.py").write_text(CALLEE.format(answer))
    (folder / "caller.py").write_text(CALLER)
    environment = os.environ | {"XDG_CACHE_HOME": str(folder / "home")}
    command = [sys.executable, "-B", folder / "caller.py"]
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=True).stdout.split()


def test_the_cache_needs_no_room_beside_the_source_and_notices_a_changed_callee(tmp_path):
    (tmp_path / "__pycache__").touch()  # Unlike a read-only folder, this stops root too.
    assert [answer_and_cache_hits(tmp_path, answer) for answer in (1, 1, 2)] == [
        ["1", "0"],
        ["1", "1"],
        ["2", "0"],
    ]
