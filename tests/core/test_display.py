import pandas as pd
import pytest

from bayesmdp.core.display import Displayed, in_words, show


class Marked(Displayed):
    def _blocks(self):
        return ["<b>one</b>", {"<i>": "<u>"}, pd.DataFrame({"<s>": ["<q>"]}, index=["<a>"])]


def test_names_stay_text_in_html():
    html = Marked()._repr_html_()
    for tag in "biusqa":
        assert f"<{tag}>" not in html
        assert f"&lt;{tag}&gt;" in html


@pytest.mark.parametrize(
    ("value", "text"), [(0.123456, "0.1235"), (123456.7, "123,457"), (5.19e-5, "5.19e-05")]
)
def test_numbers_read_plainly(value, text):
    assert show(value) == text


def test_a_long_list_is_cut_short():
    assert in_words(["a"]) == "a"
    assert in_words(list("abc")) == "a, b and c"
    assert in_words(list("abcde"), most=2) == "a, b and 3 more"
