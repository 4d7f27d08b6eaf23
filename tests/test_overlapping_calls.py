"""Old values while other threads are inside system calls: right or uncertain, and certain where no
call can have written the bytes."""

import os
import subprocess

import pytest

from support.ctl import changes

UNSUPPORTED = 77
OWNER_DIED = 0x40000000
ENGINES = ["bpf", "ptrace", "step"]


@pytest.fixture
def watch(ctl, compile_program, machine):
    if machine.arch not in ("x86_64", "i386"):
        pytest.skip("it is about x86, whose slots trap after the access")
    program = compile_program("harm/overlapping_calls.c")

    def run(engine, scene, *options):
        if engine == "bpf" and machine.is_host and os.geteuid():
            pytest.skip("the bpf engine needs root")
        words = ["watch", "watched.value", "--json", "--engine", engine, "--at", "ready", *options]
        outcome = ctl.run(*words, "--", program, scene)
        if (
            outcome.status
            and subprocess.run(machine.command([program, scene])).returncode == UNSUPPORTED
        ):
            pytest.skip("this kernel does not allow that")
        return outcome.succeeded()

    return run


def check_counts_up(run, count):
    assert changes(run.hits) == [(str(value), str(value + 1)) for value in range(count)]
    assert not any(hit["uncertain"] for hit in run.hits) and not run.all("notice")


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(
    "scene",
    ["vector", "brief", "offset", "seek", "early seek", "unfinished", "child", "busy"]
    + ["descriptors", "dup", "no offset", "closed", "mapped file"]
    + ["recv", "io_uring", "io_uring write"],
)
def test_a_write_that_overtakes_a_call(watch, engine, scene):
    hit, *_ = [hit for hit in watch(engine, scene).hits if hit["new"] == "101"]
    assert hit["old"] == "100" or hit["uncertain"]


@pytest.mark.parametrize("engine", ["bpf", "ptrace"])
def test_so_does_one_that_overtakes_the_call_of_a_followed_child(watch, engine):
    hit, *_ = [hit for hit in watch(engine, "child", "--forks").hits if hit["new"] == "101"]
    assert hit["old"] == "100" or hit["uncertain"]


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("scene", ["exit", "exit without id", "child's exec", "child's death"])
def test_a_write_after_the_kernel_has_cleared_a_thread_id(watch, engine, scene):
    last = watch(engine, scene).hits[-1]
    assert last["new"] == "101" and (last["old"] == "0" or last["uncertain"])


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("scene", ["owner's exec", "owner's death"])
def test_a_write_after_the_kernel_has_marked_a_robust_futex(watch, engine, scene):
    last = watch(engine, scene).hits[-1]
    assert last["new"] == "101" and (last["old"] == str(OWNER_DIED) or last["uncertain"])


def test_a_write_while_io_uring_may_be_reading_into_a_registered_buffer(watch):
    assert [hit["uncertain"] for hit in watch("bpf", "registered").hits] == [False, True]


@pytest.mark.parametrize("engine", ["bpf", "ptrace"])
def test_a_handler_that_writes_its_own_frame(ctl, compile_program, on_x86_host, engine):
    if engine == "bpf" and os.geteuid():
        pytest.skip("the bpf engine needs root")
    program = compile_program("harm/own_frame.c")
    words = ["watch", "*saved", "--engine", engine, "--at", "ready", "--", program]
    last = ctl.json(*words).hits[-1]
    assert last["new"] == "3" and (last["old"] == "2" or last["uncertain"])


@pytest.mark.parametrize("engine", ENGINES)
def test_calls_that_sleep_cast_no_doubt(watch, engine):
    check_counts_up(watch(engine, "sleepers"), 4)


@pytest.mark.parametrize("engine", ["bpf", "ptrace"])
def test_calls_that_take_turns_with_stores_cast_no_doubt(watch, engine):
    check_counts_up(watch(engine, "turns"), 21)


@pytest.mark.parametrize("scene, count", [("callers", 50001), ("faults", 26)])
def test_a_single_writer_is_certain_whatever_other_threads_do(watch, scene, count):
    check_counts_up(watch("bpf", scene, "--stack", "0"), count)
