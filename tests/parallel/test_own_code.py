"""parallelForeach with a user's Python code, which it runs only when it is declared independent."""

import functools

import numpy as np
import pytest

from pyjanus import FeatureSet, JanusError, JanusObject, command, parallel_map

each_way = pytest.mark.parametrize("jobs", [1, 2])

SAMPLES = "[FeatureSet fs] setDesc {$fes tone A 500 4}; fs eval {}"


@pytest.fixture(autouse=True)
def _methods_are_removed():
    with FeatureSet.methods_added([]):
        yield


def add_command(janus):
    janus["twice"] = lambda number=0: 2 * number
    return "twice $x"


def add_type(janus):
    class Doubler(JanusObject):
        @command
        def twice(self, number: int) -> int:
            return 2 * number

    janus["Doubler"] = Doubler
    return "[Doubler d] twice $x"


def add_method(janus, factor=2):
    @FeatureSet.method
    def times(values, *, by: int = 1):
        return values // 100 * factor * by

    janus.eval(SAMPLES)
    return "fs eval {}; fs times B A -by $x; fs:B.data"


def add_object(janus):
    body = add_type(janus)
    janus.eval("Doubler outer")
    return body.replace("[Doubler d]", "outer")


def add_description(janus):
    janus.eval(SAMPLES)
    janus["fs"].set_desc(functools.partial(lambda length, fs, arg: fs.tone("A", int(arg["hertz"]), length), 4))
    return "fs eval [list [list hertz ${x}000]]; fs:A.data"


@each_way
@pytest.mark.parametrize("add", [add_command, add_type, add_method, add_object, add_description])
def test_it_needs_a_declaration_and_then_gives_lmap_s_result(add, jobs, janus):
    body = add(janus)
    with pytest.raises(JanusError, match="cannot see what the Python code .* write -independent 1"):
        janus.eval(f"parallelForeach x {{1 2}} -jobs {jobs} {{catch {{{body}}}}}")
    results = janus.eval(f"parallelForeach x {{1 2}} -jobs {jobs} -independent 1 {{{body}}}")
    assert results == janus.eval(f"lmap x {{1 2}} {{{body}}}")


@each_way
@pytest.mark.parametrize("add", [add_command, add_type, add_method])
def test_what_the_body_does_not_call_needs_none(add, jobs, janus):
    add(janus)
    assert janus.eval(f"parallelForeach x {{1 2}} -jobs {jobs} {{set x}}") == "1 2"


def test_a_library_s_function_needs_it_too(janus):
    janus["draw"] = np.random.rand
    with pytest.raises(JanusError, match="Python code draw uses"):
        janus.eval("parallelForeach x {1 2} -jobs 1 draw")


@functools.cache
def describe_once(fs, arg):
    pass


def test_a_wrapped_function_inside_an_object_needs_it_too(janus):
    janus.eval("FeatureSet fs")
    janus["fs"].set_desc(describe_once)
    with pytest.raises(JanusError, match="Python code describe_once uses"):
        janus.eval("parallelForeach x {1 2} -jobs 1 {}")


def test_workers_keep_no_feature_method_after_a_loop(janus):
    for factor in (2, 3):
        body = add_method(janus, factor)
        assert janus.eval(f"parallelForeach x {{1 2}} -jobs 2 -independent 1 {{{body}}}") == janus.eval(
            f"lmap x {{1 2}} {{{body}}}"
        )
    assert parallel_map(lambda _: hasattr(FeatureSet, "times"), range(8), jobs=2) == [False] * 8


def test_numpy_s_global_generator_is_refused_all_the_same(janus):
    janus["draw"] = lambda: np.random.randint(100)
    with pytest.raises(JanusError, match="the body changes numpy.random"):
        janus.eval("parallelForeach x {1 2} -jobs 2 -independent 1 draw")
