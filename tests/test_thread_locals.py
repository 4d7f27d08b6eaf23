"""Each architecture lays thread-local storage out in its own way."""

import pytest

from support.build import PROGRAMS

SOURCES = PROGRAMS / "expressions"


@pytest.mark.parametrize(
    "what, offset", [("small", 0), ("aligned.second", 1), ("plugin_own[2]", 2)]
)
def test_layout(ctl, compile_program, what, offset):
    library = compile_program(SOURCES / "plugin.c", "-shared", "-fPIC")
    program = compile_program(SOURCES / "thread_locals.c", library)
    # The C library also writes each new thread's copy, with its first value.
    hits = ctl.json("watch", what, "--if", "new >= 10", "--", program).succeeded().hits
    assert [hit["new"] for hit in hits] == [str(10 + offset), str(20 + offset)]
    assert hits[0]["tid"] != hits[1]["tid"]
