import pytest

from bayesmdp.core import parallel


@pytest.mark.parametrize("count", [0, 1, 2, 7, 100])
def test_the_parts_cover_each_item_once_and_in_order(count, monkeypatch):
    monkeypatch.setattr(parallel, "thread_count", lambda: 3)
    parts = parallel.in_threads(lambda start, stop: list(range(start, stop)), count)
    assert [item for part in parts for item in part] == list(range(count))


def test_threads_within_threads_do_not_deadlock():
    def outer(start, stop):
        return (stop - start) * sum(parallel.in_threads(lambda first, last: last - first, 10))

    assert sum(parallel.in_threads(outer, 8)) == 80
