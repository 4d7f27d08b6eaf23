"""A robust mutex on a protected page passes to its next owner when SIGKILL ends the watched one."""

import os

import pytest


@pytest.mark.parametrize(
    "memory, kind, access",
    [("file", "plain", "write"), ("file", "inherit", "write"), ("anonymous", "plain", "any")],
)
def test_the_mutex_is_abandoned(ctl, compile_program, on_x86_host, tmp_path, memory, kind, access):
    if memory == "anonymous" and os.geteuid():
        pytest.skip("only root can map another process's anonymous memory")
    program = compile_program("pages/killed_owner.c")
    parent = ctl.spawn(program, tmp_path / "shared" if memory == "file" else memory, kind)
    child = int(parent.read_until("child").split()[1])
    words = ["watch", "shared->data", "--engine", "pages", "--access", access]
    watcher = ctl.start(*words, "--json", "-p", child)
    watcher.await_event("armed")
    parent.go()
    parent.finish().succeeded()
    watcher.finish()
