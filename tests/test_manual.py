"""The README's and the manual's Python is run, a page at a time, and their links are followed.

A comment that starts with a value, after a `print` or a bare expression, is a promise: `print(x)  # 0.25, against 0.1`.
Its first numbers must be shown in that order, to the digits written, or within a tenth after "about".
"""

import ast
import io
import re
import shutil
import tokenize
from decimal import Decimal
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
NUMBER = r"-?\d+(?:,\d{3}\b)*(?:\.\d+)?(?:e[-+]?\d+)?%?"
WORD = r"""'[^']*'|"[^"]*"|True|False|None"""


def code_blocks(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


def numbers(text):
    return re.findall(NUMBER, text)


def is_near(shown, promised, is_rough):
    (shown, _), (promised, last_digit) = map(value_and_last_digit, (shown, promised))
    return abs(shown - promised) <= max(0.5001 * last_digit, 0.1 * abs(promised) * is_rough)


def value_and_last_digit(text):
    number = Decimal(text.replace(",", "").removesuffix("%")) / (100 if "%" in text else 1)
    return float(number), 10.0 ** number.as_tuple().exponent


def promise_in(comment):
    found = re.match(
        rf"# ((?:about )?[\[({{]*(?:{NUMBER}|{WORD})(?:{NUMBER}|{WORD}|[][(){{}}, ]|then |and |to )*)",
        comment,
    )
    return found and found[1]


def is_kept(promise, shown):
    words = [word.strip("'\"") for word in re.findall(WORD, promise)]
    rest, is_rough = iter(numbers(shown)), promise.startswith("about")
    return all(word in shown for word in words) and all(
        any(is_near(each, number, is_rough) for each in rest) for number in numbers(re.sub(WORD, "", promise))
    )


def broken_promises(code, title, names):
    tokens = tokenize.generate_tokens(io.StringIO(code).readline)
    promises = {
        token.start[0]: promise_in(token.string) for token in tokens if token.type == tokenize.COMMENT
    }
    tree, shown = ast.parse(code), {}
    for node in ast.walk(tree):
        if isinstance(node, ast.Expr) and promises.get(line := node.end_lineno):
            is_print = ast.unparse(node).startswith("print(")
            values = node.value.args if is_print else [node.value]
            node.value = ast.Call(ast.Name("_show"), [ast.Constant(line), *values])
            shown[line] = []
    names["_show"] = lambda line, *values: shown[line].extend(map(str, values))
    exec(compile(ast.fix_missing_locations(tree), title, "exec"), names)
    texts = {line: " ".join(values) for line, values in shown.items()}
    return [
        f"{title}: {promises[at]}, not {text}"
        for at, text in texts.items()
        if not is_kept(promises[at], text)
    ]


def name(page):
    return str(page.relative_to(ROOT))


@pytest.mark.parametrize("page", [page for page in PAGES if code_blocks(page)], ids=name)
def test_the_code_runs_and_gives_what_its_comments_promise(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "models", tmp_path / "models")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    names, broken = {"__name__": __name__}, []
    for number, block in enumerate(code_blocks(page), 1):
        broken += broken_promises(block, f"{name(page)}, block {number}", names)
    assert broken == []


@pytest.mark.parametrize(
    ("code", "is_broken"),
    [
        ("print(0.254)  # 0.25, against 7 for staying", False),
        ("print(0.256)  # 0.25", True),
        ("print(1, 2)  # 2, then 1", True),
        ("for x in 1, 2: x * 1000  # 1,000, then 2,000", False),
        ("print(10.9)  # about 10", False),
        ("print('doubtful')  # 'sound'", True),
        ("print(3)  # the 5 best", False),
    ],
)
def test_a_broken_promise_is_found(code, is_broken):
    assert bool(broken_promises(code, "example", {})) == is_broken


def test_the_manual_stays_short():
    assert sum(len(page.read_text(encoding="utf-8").split()) for page in PAGES) <= 25_000


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_the_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`|\$\$.*?\$\$", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https?:)([^)#\s]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
