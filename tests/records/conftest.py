import pytest

import bayesmdp as bm


@pytest.fixture
def read(tmp_path):
    """Read text or bytes as a file."""

    def read_file(content, columns=None, **options):
        path = tmp_path / "log.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return bm.read_records(path, columns, **options)

    return read_file
