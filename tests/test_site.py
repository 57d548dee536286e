"""The site leaves nothing out. `zensical build --strict` checks its links."""

import re
from pathlib import Path

import bayesmdp as bm

ROOT = Path(__file__).resolve().parents[1]


def test_every_page_is_in_the_navigation():
    listed = re.findall(r'"([\w/-]+\.md)"', (ROOT / "zensical.toml").read_text(encoding="utf-8"))
    assert sorted(listed) == sorted(
        page.relative_to(ROOT / "docs").as_posix() for page in ROOT.glob("docs/**/*.md")
    )


def test_every_public_name_is_on_the_api_page():
    listed = re.findall(
        r"^::: .*\.(\w+)$", (ROOT / "docs" / "api.md").read_text(encoding="utf-8"), re.MULTILINE
    )
    assert set(bm.__all__) - set(listed) == set()
