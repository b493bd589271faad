from hypothesis import given
from hypothesis import strategies as st

from pyjanus.parallel.loop import chunk_count, cut


@given(st.integers(0, 5000), st.none() | st.integers(1, 6000))
def test_chunks_are_even_and_hold_each_item_once_in_order(item_n, count):
    chunks = cut(range(item_n), count)
    assert [item for chunk in chunks for item in chunk.items] == list(range(item_n))
    assert all(chunk.items[0] == chunk.first for chunk in chunks)
    assert len({len(chunk.items) for chunk in chunks}) <= 2
    assert len(chunks) == min(item_n, count or chunk_count(item_n))


def test_the_documented_numbers_of_chunks():
    assert [chunk_count(n) for n in (3, 1000, 32_800, 1_000_000)] == [3, 8, 72, 504]
