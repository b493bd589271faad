import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from pyjanus.files.fields import Fields, WordTable

words = st.builds(lambda n, end: b"a" * n + end.encode(), st.integers(1, 70), st.text("bé\xa0", max_size=2))


@given(st.lists(words, unique=True), st.lists(st.lists(words, max_size=3)))
def test_fields_and_their_numbers_are_those_of_split_and_a_dict(known, lines):
    numbers = {word: number for number, word in enumerate(known)}
    lines = [*lines, known, [word + b"a" for word in known], [word[:64] for word in known]]
    text = Fields(b"\n" + b"".join(b" \t".join(line) + b"\n" for line in lines))
    assert np.diff(text.bounds).tolist() == [len(line) for line in lines]
    found = WordTable(numbers).find(text, np.arange(len(text.starts)))
    assert found.tolist() == [numbers.get(word, -1) for word in text.data.split()]


@given(st.lists(st.floats(allow_nan=False)), st.sampled_from(["{!r}", "{:.3e}", "{:.70f}"]))
def test_numbers_are_those_of_float(values, layout):
    spelt = [layout.format(value) for value in values]
    text = Fields(f"\n{' '.join(spelt)} 1,5\n".encode())
    assert text.numbers(np.arange(len(values))).tolist() == list(map(float, spelt))
    assert np.isnan(text.numbers(np.arange(len(values) + 1))).tolist() == [False] * len(values) + [True]
