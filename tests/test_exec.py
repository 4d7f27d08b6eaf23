"""A process that calls exec after debugd has attached to it."""

import pytest

from support.service import ALICE


@pytest.mark.parametrize("engine", ["auto", "pages"])
def test_an_exec_is_followed_after_the_main_thread_has_exited(ctl, compile_program, engine):
    target = ctl.waiting(compile_program("harm/exec_after_main.c"))
    watcher = ctl.start("watch", "watched", "-f", "--engine", engine, "--json", "-p", target.pid)
    watcher.await_event("armed")
    target.go()
    assert [hit["new"] for hit in watcher.finish().succeeded().hits] == ["1", "2"]
    target.finish().succeeded()


@pytest.mark.parametrize("engine", ["ptrace", "pages", "step"])
def test_an_address_from_before_an_exec_is_not_armed(service, engine):
    target, caller = service.puppet(ALICE), service.caller(ALICE)
    caller.prove(target.pid)
    assert caller.call("Attach") == {"pid": target.pid}
    assert "ready" in target.ask(f"exec {service.folder}/puppet")
    reply = caller.call("AddWatch", pid=target.pid, address=target.address, size=8, engine=engine)
    assert "has started another program" in reply["message"]
    target.do("write 1")
    assert target.end() == 0
