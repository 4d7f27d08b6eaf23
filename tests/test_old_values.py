"""A hit's old value is right or marked uncertain, whatever changed the bytes before it."""

import os
import subprocess

import pytest

from support.ctl import changes, functions

UNSUPPORTED = 77
COUNTED_UP = [("0", "1"), ("1", "2")]
WITH_ITS_OWN_HIT = [*COUNTED_UP, ("2", "100"), ("100", "101")]


@pytest.fixture
def program(compile_program, machine):
    if machine.arch not in ("x86_64", "i386"):
        pytest.skip("it is about x86, whose slots trap after the access")
    return compile_program("harm/untrapped.c")


@pytest.fixture(params=["bpf", "ptrace", "ptrace without perf", "step"])
def watch(request, ctl, compile_program, machine):
    """The command line of a watch on each engine, up to its target."""
    engine, _, without_perf = request.param.partition(" ")
    if engine == "bpf" and machine.is_host and os.geteuid():
        pytest.skip("the bpf engine needs root")
    if without_perf and machine.name != "x86_64":
        pytest.skip("only the host's x86-64 programs can be denied perf")
    wrapper = [compile_program("harm/without_perf.c")] if without_perf else []
    return [*wrapper, ctl.program, "watch", "watched.value", "--json", "--engine", engine]


def launch(ctl, watch, program, scene, *options):
    if subprocess.run(ctl.machine.command([program, scene])).returncode == UNSUPPORTED:
        pytest.skip("this kernel or file system cannot do that")
    run = ctl.spawn(*watch, "--at", "ready", *options, "--", program, scene).finish()
    return run.succeeded()


def attach(ctl, watch, program, scene):
    target = ctl.waiting(program, scene)
    watcher = ctl.spawn(*watch, "-p", target.pid)
    watcher.await_event("armed")
    target.go()
    assert target.finish().status == 0
    return watcher.finish().succeeded()


def check_childs_hit(run):
    assert changes(run.hits) == WITH_ITS_OWN_HIT and run.counts == (4, 0, 0)
    assert functions(run.hits[2])[0] == "write_in_child"
    assert run.hits[2]["tid"] != run.hits[0]["tid"] and not run.all("notice")


@pytest.mark.parametrize("options", [[], ["--forks"]])
@pytest.mark.parametrize("scene", ["vfork", "failed exec", "clone"])
def test_a_child_in_the_same_memory_has_its_own_hit(ctl, watch, program, scene, options):
    check_childs_hit(launch(ctl, watch, program, scene, *options))


@pytest.mark.parametrize("scene", ["vfork", "clone", "earlier clone"])
def test_so_it_has_after_an_attach(ctl, watch, program, scene):
    check_childs_hit(attach(ctl, watch, program, scene))


def test_a_forked_childs_writes_to_its_copy_are_neither_hits_nor_lost(ctl, watch, program):
    run = launch(ctl, watch, program, "fork")
    assert changes(run.hits) == [*COUNTED_UP, ("2", "3")] and run.counts == (3, 0, 0)
    assert not any(hit["uncertain"] for hit in run.hits)


def test_a_vfork_child_runs_its_next_program_untraced(ctl, watch, program):
    target = ctl.waiting(program, "spawn")
    watcher = ctl.spawn(*watch, "-p", target.pid)
    watcher.await_event("armed")
    target.go()
    assert target.finish().output.split() == ["ready", "TracerPid:", "0"]
    assert watcher.finish().succeeded().counts == (3, 0, 0)


@pytest.mark.parametrize(
    "scene, call",
    [
        ("proc mem", "pwrite64"),
        ("vm writev", "process_vm_writev"),
        ("direct read", "pread64"),
        ("populate", "mmap"),
        ("mremap", "mremap"),
    ],
)
def test_a_call_that_no_slot_traps_is_a_hit(ctl, watch, program, scene, call):
    hits = launch(ctl, watch, program, scene).hits
    assert changes(hits) == WITH_ITS_OWN_HIT and hits[2]["syscall"].startswith(call)
    assert scene == "mremap" or not hits[3]["uncertain"]


@pytest.mark.parametrize(
    "scene", ["seek", "file write", "second mapping", "shared view", "io_uring", "aio"]
)
def test_the_next_old_value_is_right_or_uncertain(ctl, watch, program, scene):
    first, second, *_, last = launch(ctl, watch, program, scene).hits
    assert changes([first, second]) == COUNTED_UP and not first["uncertain"]
    assert last["new"] == "101" and (last["old"] == "100" or last["uncertain"])


@pytest.mark.parametrize("scene", ["proc mem", "seek", "direct read", "populate", "io_uring"])
def test_so_it_is_under_a_watch_for_reads_too(ctl, watch, program, scene, on_host):
    *_, last = launch(ctl, watch, program, scene, "--access", "any").hits
    assert last["new"] == "101" and (last["old"] == "100" or last["uncertain"])


def test_a_calls_data_is_a_hit_even_if_nothing_changes(ctl, watch, program, machine):
    if not machine.is_host:
        pytest.skip("of two slots on the same bytes, QEMU traps only the first")
    hits = [hit for hit in launch(ctl, watch, program, "pipe", "-a", "any").hits if hit["syscall"]]
    calls = [(hit["syscall"], hit["access"], hit["new"]) for hit in hits]
    assert calls == [("write", "read", "2"), ("writev", "read", "2"), ("read", "write", "2")]


def test_a_page_given_back_by_the_last_of_many_threads(ctl, watch, program):
    *_, fresh, last = attach(ctl, watch, program, "crowd").hits
    assert fresh["new"] == "100" and (fresh["old"] == "0" or fresh["uncertain"])
    assert changes([last]) == [("100", "101")]


def test_a_trap_on_its_way_is_not_taken_for_another_threads_call(ctl, program, on_host):
    if os.geteuid():
        pytest.skip("the bpf engine needs root")
    run = ctl.json("watch", "watched.value", "--stack", "0", "--", program, "caller")
    assert run.counts == (20003, 0, 0) and not any(hit["syscall"] for hit in run.hits)


def test_writes_that_a_condition_hides_are_not_taken_for_unseen_ones(
    ctl, compile_program, on_x86_host
):
    program = compile_program("harm/hidden_writes.c")
    run = ctl.json("watch", "counter", "--if", "new < 0", "--", program)
    assert not run.hits and not run.all("notice")


@pytest.mark.parametrize("watch", ["ptrace", "ptrace without perf"], indirect=True)
def test_a_fork_does_not_make_a_raced_hit_certain(ctl, compile_program, on_x86_host, watch):
    """The fork's stop cuts short the time for which hits wait for a race to show."""
    program = compile_program("harm/races_and_forks.c")
    outcome = ctl.spawn(*watch, "--forks", "--stack", 1, "--", program).finish().succeeded()
    certain = changes(hit for hit in outcome.hits if not hit["uncertain"])
    assert outcome.counts == (4500, 0, 0)
    assert [(old, new) for old, new in certain if int(new) != int(old) + 1] == []


@pytest.mark.parametrize("watch", ["ptrace", "ptrace without perf", "step"], indirect=True)
@pytest.mark.parametrize("scene", ["early", "late"])
def test_a_write_after_the_kernel_has_cleared_an_rseq_area(
    ctl, compile_program, on_x86_host, watch, scene
):
    """The area is registered before the watch begins, or after."""
    program = compile_program("harm/rseq_area.c")
    command = ["env", "GLIBC_TUNABLES=glibc.pthread.rseq=0", *watch, "--at", "ready"]
    outcome = ctl.spawn(*command, "--", program, scene).finish()
    if outcome.status == UNSUPPORTED:
        pytest.skip("this kernel has no restartable sequences")
    _, second = outcome.succeeded().hits
    assert second["old"] == "0" or second["uncertain"]
