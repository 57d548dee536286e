import pytest

import bayesmdp as bm
from bayesmdp.core.local_files import as_text, read_bytes


@pytest.mark.parametrize("codec", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("lines_before", [0, 3_000_000])
def test_text_in_each_encoding_even_where_the_first_accent_comes_late(codec, lines_before):
    text = "a,1\n" * lines_before + "Bjørn\u2019s é,2\n"
    assert as_text(text.encode(codec), "log") == text


def test_a_stray_byte_in_the_middle_of_a_large_file_is_refused():
    with pytest.raises(bm.InputError, match="not a text file"):
        as_text(b"a,1\n" * 1_500_000 + b"\x81" + b"a,1\n" * 1_500_000, "log")


@pytest.mark.parametrize("reader", [bm.read_records, bm.read_problem, bm.load_policy])
def test_an_address_is_not_opened(reader, tmp_path):
    (tmp_path / "log.csv").write_text("catch\n1\n")
    with pytest.raises(bm.InputError, match="only local files"):
        reader((tmp_path / "log.csv").as_uri())


@pytest.mark.parametrize("name", ["absent.csv", "", "a\0b"])
def test_what_cannot_be_opened_is_named(tmp_path, name):
    with pytest.raises(bm.InputError, match="Cannot read"):
        read_bytes(tmp_path / name)
