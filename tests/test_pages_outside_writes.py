"""Under page protection, a write that raises no fault gets a notice."""

import signal

import pytest


def start_writable_target(ctl, compile_program, scene):
    """Returns it, its watcher, and a function that writes 7 to an element from outside."""
    target = ctl.waiting(compile_program("pages/written_unseen.c"), scene)
    words = ["fixed.values", "fixed.text", "--engine", "pages", "--json", "-p", target.pid]
    watcher = ctl.start("watch", *words)
    for _ in range(2):
        watcher.await_event("armed")
    target.go()
    _, address, size = target.read_until("block").split()

    def write(index):
        with open(f"/proc/{target.pid}/mem", "r+b", buffering=0) as memory:
            memory.seek(int(address, 16) + index * int(size))
            memory.write(b"\7")

    return target, watcher, write


def notices(watcher):
    return [(each["watch"], each["message"][:29]) for each in watcher.finish().all("notice")]


UNSEEN = [("fixed.values", "the bytes have changed unseen")]


def test_an_outside_write_gets_a_notice_while_the_target_sleeps(ctl, compile_program, on_host):
    target, watcher, write = start_writable_target(ctl, compile_program, "exit")
    write(32000)
    watcher.await_event("notice")
    target.go()
    target.finish().succeeded()
    assert notices(watcher) == UNSEEN


@pytest.mark.parametrize("ending", ["exit", "exec", "kill", "detach"])
def test_an_outside_write_just_before_the_end_gets_a_notice(ctl, compile_program, on_host, ending):
    target, watcher, write = start_writable_target(ctl, compile_program, ending)
    write(1)
    if ending == "kill":
        target.signal(signal.SIGKILL)
    elif ending == "detach":
        watcher.signal(signal.SIGINT)
    else:
        target.go()
    assert notices(watcher) == UNSEEN


def test_hits_and_outside_writes_to_neighbours_get_no_notice(ctl, compile_program, on_host):
    target, watcher, write = start_writable_target(ctl, compile_program, "exit")
    write((1 << 15) + 2)
    target.go()
    assert notices(watcher) == []


def test_memory_that_becomes_shared_gets_a_notice(ctl, compile_program, on_host):
    target, watcher, _ = start_writable_target(ctl, compile_program, "shared")
    target.go()
    assert ("fixed.values", "the bytes are in a shared map") in notices(watcher)
