import pytest

from tests.tcl.toys import add_to


@pytest.fixture
def tcl(janus):
    """Evaluate Tcl in an interpreter that has the toy types."""
    return add_to(janus).eval


@pytest.fixture
def failure(tcl):
    """The message with which a script fails, as `catch` reads it."""

    def message_of(script):
        assert tcl(f"catch {{{script}}} message") == "1"
        return tcl("set message")

    return message_of
