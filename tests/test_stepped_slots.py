"""The bpf engine on arm64, where a slot traps before the access and the kernel steps over it."""

import pytest

from support.ctl import changes


@pytest.fixture
def stepped(compile_program, machine):
    if machine.arch != "aarch64":
        pytest.skip("only arm64's kernel steps past a slot")
    return compile_program


@pytest.mark.parametrize("access", ["write", "any"])
def test_one_instruction_is_a_hit_for_each_watch_that_it_touches(ctl, stepped, access):
    options = ["--engine", "bpf", "--access", access, "--at", "ready"]
    outcome = ctl.json(
        "watch", "row.first", "row.second", *options, "--", stepped("stepped/several.c")
    )
    expected = {
        "row.first": "stp 1, stp 1, stp 1, str -1, str 2, ldp 2, dc 0",
        "row.second": "stp 2, stp 2, str 1, str -1, ldp -1, dc 0",
    }
    for name, story in expected.items():
        hits = [hit for hit in outcome.hits if hit["watch"] == name]
        steps = [step for step in story.split(", ") if access == "any" or "ldp" not in step]
        assert [f"{hit['insn'].split()[0]} {hit['new']}" for hit in hits][: len(steps)] == steps
        assert [hit["access"] == "read" for hit in hits][: len(steps)] == [
            "ldp" in step for step in steps
        ]
        assert access == "any" or len(hits) == len(steps)
        assert [hit["old"] for hit in hits] == ["0"] + [hit["new"] for hit in hits[:-1]]
    assert not any(hit["uncertain"] for hit in outcome.hits) and outcome.counts[1:] == (0, 0)


def watch_calls(ctl, stepped, *arguments):
    target = ctl.spawn(stepped("stepped/calls.c"), *arguments)
    target.read_until("ready")
    watcher = ctl.start("watch", "shared.number", "--json", "-p", target.pid)
    watcher.await_event("armed")
    target.go()
    target.go()
    return watcher.finish().succeeded()


def test_a_system_call_that_writes_the_same_value_is_a_hit(ctl, stepped):
    outcome = watch_calls(ctl, stepped)
    assert changes(outcome.hits) == [("0", "5"), ("5", "5")] and outcome.counts == (2, 0, 0)


def test_a_child_in_the_same_address_space_makes_hits(ctl, stepped):
    outcome = watch_calls(ctl, stepped, "children")
    assert changes(outcome.hits) == [(str(n), str(n + 1)) for n in range(4)]
    assert len({hit["tid"] for hit in outcome.hits}) == 4 and outcome.counts == (4, 0, 0)
    assert not outcome.all("notice") and not any(hit["uncertain"] for hit in outcome.hits)


@pytest.mark.parametrize("atomics", ["-moutline-atomics", "-mno-outline-atomics"])
def test_an_atomic_sequence_needs_ptrace_or_the_module(ctl, stepped, machine, atomics):
    options = ["--engine", "bpf", "--at", "ready", "--changes"]
    outcome = ctl.json("watch", "swapped", *options, "--", stepped("cases/locked.c", atomics))
    has_sequences = machine.name == "arm64-a72" or atomics == "-mno-outline-atomics"
    moves = has_sequences and not machine.module
    assert len(outcome.hits) >= 40 and outcome.counts[2] == 0
    assert {hit["engine"] for hit in outcome.hits} == {"ptrace" if moves else "bpf"}
    assert moves == any("taken over" in n["message"] for n in outcome.all("notice"))
    if has_sequences:
        assert changes(outcome.hits) == [(str(n), str(n + 1)) for n in range(40)]


def watch_busy(ctl, stepped, mode, *options):
    target = ctl.waiting(stepped("stepped/busy.c"), mode)
    options = ["--engine", "bpf", "--if", "new % 1000 == 0", "--json", *options]
    watcher = ctl.start("watch", "turns", *options, "-p", target.pid)
    watcher.await_event("armed")
    target.go()
    return target, watcher


def finish_busy(target, watcher):
    turns = int(target.finish().succeeded().output.split()[-1])
    return turns, watcher.finish().succeeded()


@pytest.mark.parametrize("options", [[], ["--forks"]], ids=["untraced", "traced"])
def test_signals_in_the_middle_of_a_step_lose_nothing(ctl, stepped, options):
    target, watcher = watch_busy(ctl, stepped, "signals", *options)
    for _ in range(2):
        watcher.await_event("hit")
    target.go()
    turns, outcome = finish_busy(target, watcher)
    assert sum(outcome.counts[:2]) == turns and not outcome.counts[2] and not outcome.all("notice")


def test_our_own_stops_do_not_end_later_hits(ctl, stepped):
    target, watcher = watch_busy(ctl, stepped, "signals")
    for _ in range(8):
        ctl.json("stack", "-p", target.pid)
    target.go()
    turns, outcome = finish_busy(target, watcher)
    assert sum(outcome.counts[:2]) == turns and not outcome.counts[2] and not outcome.all("notice")


def test_a_stranger_that_cancels_a_step_is_told_of(ctl, stepped):
    turns, outcome = finish_busy(*watch_busy(ctl, stepped, "pester"))
    assert sum(outcome.counts[:2]) < turns and outcome.counts[2]
    assert any("another tracer" in notice["message"] for notice in outcome.all("notice"))
