import numba
import pytest

from pyjanus.compiled import njit


def test_a_kernel_runs_where_numba_has_nowhere_to_cache_it(monkeypatch):
    def double(x):
        return 2 * x

    assert njit()(double).stats.cache_path

    def refuse(*arguments, **options):
        raise PermissionError

    monkeypatch.setattr("os.makedirs", refuse)
    with pytest.raises(RuntimeError, match="cannot cache"):
        numba.njit(cache=True)(double)
    assert njit()(double)(21) == 42
