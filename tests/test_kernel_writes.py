"""Writes that no instruction of the process makes. Each is a hit, or makes the next uncertain."""

import os
import re
import subprocess

import pytest

from support.ctl import changes, functions


@pytest.fixture
def program(compile_program):
    return compile_program("harm/overrun.c", "-no-pie")


@pytest.mark.parametrize("engine", ["ptrace", "step"])
@pytest.mark.parametrize(
    "scene, call, value",
    [
        ("late", "read", "5"),
        ("thread", "read", "5"),
        ("discard", "madvise", "0"),
    ],
)
def test_the_call_is_a_hit(ctl, program, machine, engine, scene, call, value):
    if scene == "late" and (engine == "step" or not machine.is_host):
        pytest.skip("it takes too long")
    if engine == "ptrace" and not machine.has_slots:
        pytest.skip("there the kernel offers no slots")
    words = ["watch", "watched.value", "--engine", engine, "--at", "ready"]
    by_call, innocent = hits = ctl.json(*words, "--", program, scene).hits
    assert changes(hits) == [("1", value), (value, "7")]
    assert re.fullmatch(call, by_call["syscall"]) and functions(innocent)[0] == "innocent"
    assert ("overlong_read" in functions(by_call)) == (call == "read")
    assert not innocent["uncertain"] and not by_call["uncertain"]


@pytest.mark.parametrize("engine", ["ptrace", "step"])
def test_a_vfork_childs_write_is_its_own_hit(ctl, program, machine, engine):
    if engine == "ptrace" and not machine.has_slots:
        pytest.skip("there the kernel offers no slots")
    words = ["watch", "watched.value", "--engine", engine, "--at", "ready"]
    by_child, innocent = hits = ctl.json(*words, "--", program, "vfork").hits
    assert changes(hits) == [("1", "5"), ("5", "7")]
    assert by_child["tid"] != innocent["tid"] and not by_child["syscall"]
    assert not innocent["uncertain"] and not by_child["uncertain"]


@pytest.mark.parametrize(
    "scene, expected",
    [
        ("discard", [("0", "7")]),
        ("remap", [("0", "7")]),
        ("remap and read", [("0", "5"), ("5", "7")]),
        ("fork", [("1", "7")]),
    ],
)
def test_the_old_value_is_the_new_pages(ctl, program, machine, scene, expected):
    if machine.arch not in ("x86_64", "i386") or (machine.is_host and os.geteuid()):
        pytest.skip("it is about x86's bpf engine, which needs root")
    run = ctl.json("watch", "watched.value", "--engine", "bpf", "--", program, scene)
    assert changes(run.hits) == [("0", "1"), *expected]
    assert not any(hit["uncertain"] for hit in run.hits)
    notices = [notice["message"] for notice in run.all("notice")]
    assert ["giving their page back" in text for text in notices] == [True] * (scene != "fork")


@pytest.mark.parametrize("has_perf", [True, False])
def test_another_threads_write_is_not_taken_for_a_calls(ctl, compile_program, machine, has_perf):
    if not machine.has_slots or not (has_perf or machine.name == "x86_64"):
        pytest.skip("this machine has no such slots")
    wrapper = [] if has_perf else [compile_program("harm/without_perf.c")]
    watch = [ctl.program, "watch", "ticks", "--engine", "ptrace", "--at", "ready", "--json"]
    for _ in range(20 if machine.is_host else 1):
        run = ctl.spawn(*wrapper, *watch, "--", compile_program("harm/callers.c")).finish()
        assert run.succeeded().counts == (1000, 0, 0) and not run.all("notice")


@pytest.mark.parametrize("engine", ["auto", "ptrace"])
def test_a_write_by_another_process_is_noticed_and_blamed_on_nobody(ctl, program, on_host, engine):
    target = ctl.waiting(program, "outside")
    watcher = ctl.start("watch", "watched.value", "--engine", engine, "--json", "-p", target.pid)
    watcher.await_event("armed")
    address = re.search(r"(\w+) \w watched", subprocess.check_output(["nm", program], text=True))
    with open(f"/proc/{target.pid}/mem", "r+b", buffering=0) as memory:
        memory.seek(int(address[1], 16))
        memory.write(b"\5")
    assert "changed unseen" in watcher.await_event("notice")["message"]
    target.go()
    (hit,) = watcher.finish().succeeded().hits
    assert (hit["new"], hit["uncertain"], hit["syscall"]) == ("7", True, None)


def test_an_exec_ends_the_watch_even_if_the_process_is_gone_by_then(ctl, program, on_host):
    target = ctl.waiting(program, "exec")
    watcher = ctl.start("watch", "watched.value", "--json", "-p", target.pid)
    watcher.await_event("armed")
    target.go()
    (state,) = watcher.finish().succeeded().all("state")
    assert "called exec" in state["reason"]
