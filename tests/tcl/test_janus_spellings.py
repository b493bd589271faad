import pytest

from pyjanus import JanusError


def test_a_colon_may_be_a_word_of_its_own(janus):
    janus.eval("FeatureSet fs; fs FMatrix a {{1}}; fs FMatrix b {{2}}; [Phones phones] add A; Tags tags")
    janus.eval("[Dictionary dict phones tags] add word A")
    assert janus.eval("list [fs :] [dict :]") == janus.eval("list [fs:] [dict:]") == "{a b} word"
    with pytest.raises(JanusError, match="no named items"):
        janus.eval("fs:a.data :")


def test_a_bare_class_name_lists_its_methods(janus):
    assert {"add", "read", "configure"} <= set(janus.eval("Phones").split())
    assert not list(janus)
