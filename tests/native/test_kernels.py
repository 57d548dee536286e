import ast
import os
import shutil
import subprocess
import sys

import pytest

from bayesmdp.native.sources import PACKAGE, imported_files
from bayesmdp.native.store import Store

MODULES = {
    "constant": "ANSWER = 1",
    "unrelated": "",
    "callee": """
from bayesmdp import constant
from bayesmdp.native.kernels import inline_kernel
@inline_kernel
def answer():
    return constant.ANSWER
""",
    "caller": """
from bayesmdp.callee import answer
from bayesmdp.native.kernels import kernel
@kernel
def ask():
    return answer()
print(ask(), sum(ask.stats.cache_hits.values()))
""",
}


@pytest.fixture
def package(tmp_path):
    folder = tmp_path / "bayesmdp"
    shutil.copytree(PACKAGE / "native", folder / "native", ignore=shutil.ignore_patterns("__pycache__"))
    for name, source in MODULES.items():
        (folder / f"{name}.py").write_text(source)
    (folder / "__init__.py").touch()
    return folder


def answer_and_cache_hits(package, first=""):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(package.parent / "cache")}
    command = [
        sys.executable,
        "-c",
        f"import sys; sys.dont_write_bytecode = True\n{first}\nimport bayesmdp.caller",
    ]
    run = subprocess.run(command, cwd=package.parent, env=environment, capture_output=True, text=True)
    assert not run.stderr
    return run.stdout.strip()


def test_a_kernel_is_compiled_again_only_when_what_it_imports_changes_or_its_file_is_damaged(package):
    assert answer_and_cache_hits(package) == "1 0"
    (package / "unrelated.py").write_text("edited = True")
    assert answer_and_cache_hits(package) == "1 1"
    (stored,) = package.parent.rglob("*.nbc")
    stored.write_bytes(b"")
    assert answer_and_cache_hits(package) == "1 0"
    edit_after_importing = """
import pathlib, time, bayesmdp.native.kernels, bayesmdp.constant
time.sleep(0.05)
pathlib.Path(bayesmdp.constant.__file__).write_text("ANSWER = 2")
"""
    assert answer_and_cache_hits(package, edit_after_importing) == "1 0"
    assert answer_and_cache_hits(package) == "2 0"


def test_every_import_that_a_parser_finds_is_followed():
    def imports(node):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level
            yield from [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]
        elif not isinstance(node, ast.FunctionDef) and "TYPE_CHECKING" not in str(getattr(node, "test", "")):
            for child in ast.iter_child_nodes(node):
                yield from imports(child)

    files = {
        ".".join(file.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__"): file
        for file in PACKAGE.rglob("*.py")
    }
    del files["bayesmdp.native.kernel_cache"]
    for file in files.values():
        wanted = {files[name] for name in imports(ast.parse(file.read_bytes())) if name in files}
        assert wanted <= set(imported_files(file))


def test_a_store_refuses_any_damage_and_keeps_the_newest(tmp_path):
    store = Store(tmp_path, ".nbc", most=2)
    store.save("first", b"machine code")
    (path,) = tmp_path.iterdir()
    whole = path.read_bytes()
    assert store.load("first") == b"machine code"
    for at in range(len(whole)):
        for damaged in whole[:at], whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]:
            path.write_bytes(damaged)
            assert store.load("first") is None
    store.save("second", b"other code")
    path.write_bytes(next(file for file in tmp_path.iterdir() if file != path).read_bytes())
    assert store.load("first") is None
    os.utime(path, (0, 0))
    store.save("third", b"more code")
    assert not path.exists() and store.load("second") == b"other code"


def test_a_store_with_nowhere_to_write_holds_nothing(tmp_path):
    (tmp_path / "file").touch()  # Unlike a read-only folder, this stops root too.
    store = Store(tmp_path / "file" / "below", ".nbc", most=2)
    store.save("key", b"machine code")
    assert store.load("key") is None
