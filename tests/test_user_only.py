"""`--user-only`: system calls cost no stops, and a change by the kernel is still told."""

import os
import re

import pytest

from support.ctl import changes

CALLS = 20000


@pytest.fixture
def program(compile_program, on_x86_host):
    return compile_program("many_calls.c")


@pytest.fixture(params=["with perf", "without perf"])
def traced(request, ctl, compile_program):
    """The command line of a watch on the ptrace engine, up to its WHAT."""
    wrapper = [compile_program("harm/without_perf.c")] * (request.param == "without perf")
    return [*wrapper, ctl.program, "watch", "--json", "--engine", "ptrace"]


def run(ctl, traced, *words):
    return ctl.spawn(*traced, "--user-only", *words).finish().succeeded()


def switches(outcome):
    return int(re.search(r"switches=(\d+)", outcome.messages)[1])


def story(outcome):
    """Each hit by whether it is certain, and each notice of an unseen change."""
    return [
        "notice" if event["event"] == "notice" else "uncertain" if event["uncertain"] else "certain"
        for event in outcome.events
        if event["event"] == "hit" or "changed unseen" in event.get("message", "")
    ]


@pytest.mark.parametrize("options", [[], ["--at", "main"], ["--forks"]])
def test_calls_do_not_stop(ctl, traced, program, options):
    outcome = run(ctl, traced, "watched", *options, "--", program, "calls", "store", "store")
    assert switches(outcome) < CALLS / 10
    assert changes(outcome.hits) == [("0", "1"), ("1", "2")]
    assert story(outcome) == ["uncertain", "certain"] and not outcome.all("notice")


@pytest.mark.parametrize("engine", ["bpf", "ptrace", "pages", "step"])
def test_a_write_by_the_kernel_is_a_notice(ctl, program, engine):
    if engine == "bpf" and os.geteuid():
        pytest.skip("the bpf engine needs root")
    words = ["watch", "watched", "--user-only", "--engine", engine, "--at", "main", "--", program]
    outcome = ctl.json(*words, "store", "kernel", "store", "store")
    assert story(outcome) == ["certain", "notice", "uncertain", "certain"]
    assert changes(outcome.hits) == [("0", "1"), ("101", "102"), ("102", "103")]
    assert outcome.counts == (3, 0, 0)


def test_the_notice_keeps_its_place_among_patched_stores(ctl, program):
    words = ["watch", "watched", "--user-only", "--engine", "inline", "--stack", 0, "--", program]
    outcome = ctl.json(*words, *["store"] * 3000, "kernel", "store")
    assert story(outcome) == [*["certain"] * 3000, "notice", "uncertain"]


def test_an_idle_thread_makes_no_hit_uncertain(ctl, traced, program):
    actions = ["calls", "thread", "calls", "store", "store"]
    assert story(run(ctl, traced, "watched", "--", program, *actions)) == ["uncertain", "certain"]


def test_a_stale_old_value_is_never_certain(ctl, traced, program):
    outcome = run(ctl, traced, "watched", "--", program, *["calls", "kernel", "store"] * 3)
    assert [hit["new"] for hit in outcome.hits] == ["101", "202", "303"]
    assert all(hit["uncertain"] for hit in outcome.hits)


def test_a_change_is_told_while_the_program_waits(ctl, traced, program):
    actions = ["calls", "kernel", "wait", "store"]
    watcher = ctl.spawn(*traced, "watched", "--user-only", "--", program, *actions)
    watcher.read_until("changed unseen")
    watcher.go()
    assert story(watcher.finish()) == ["notice", "uncertain"]


def test_a_change_just_before_the_exit_is_told(ctl, traced, program):
    assert story(run(ctl, traced, "watched", "--", program, "calls", "kernel")) == ["notice"]


def test_waiting_for_a_mapping_stops_no_calls(ctl, traced, program):
    outcome = run(ctl, traced, "0x20000000/8", "--", program, "calls", "map")
    assert switches(outcome) < CALLS / 10
    assert [int(hit["new"], 0) for hit in outcome.hits] == [7]


def test_waiting_for_a_library_stops_no_calls(ctl, traced, program):
    outcome = run(ctl, traced, "libc.so.6:optind", "--", program, "calls")
    assert outcome.all("armed") and switches(outcome) < CALLS / 10


@pytest.mark.parametrize(
    "actions, expected",
    [
        (["calls", "block"], "blocked=1 handled=0"),
        (["calls"], "blocked=0 handled=0"),
        (["handle", "calls", "block"], "blocked=1 handled=1"),
    ],
)
def test_the_programs_use_of_sigtrap_stays(ctl, traced, program, actions, expected):
    # A command would inherit the filter that forbids perf, under which no action is restored.
    target = ctl.spawn(program, "wait", *actions, "store", "print")
    watcher = ctl.spawn(*traced, "watched", "--user-only", "-p", target.pid)
    watcher.await_event("armed")
    target.go()
    assert expected in target.finish().messages and len(watcher.finish().hits) == 1


def test_one_notice_names_the_option(ctl, traced, program):
    watcher = ctl.spawn(*traced, "watched", "--", program, "poll", "calls", "store")
    assert "--user-only" in watcher.await_event("notice")["message"]
    watcher.go()
    outcome = watcher.finish()
    assert len(outcome.speed_advice) == 1 and not outcome.all("notice")
    assert story(outcome) == ["certain"]
    assert switches(outcome) > CALLS


@pytest.mark.parametrize(
    "has_bpf, options, stops",
    [(True, [], False), (False, [], True), (False, ["--user-only"], False)],
)
@pytest.mark.parametrize("threads", [0, 1])
def test_calls_stop_for_a_breakpoint_only_without_bpf(
    ctl, without_bpf, program, with_perf, has_bpf, options, stops, threads
):
    if has_bpf and os.geteuid():
        pytest.skip("BPF needs root")
    wrapper = without_bpf * (not has_bpf)
    words = ["break", "main", "--json", "--engine", "ptrace", *options, "--", program]
    actions = ["thread"] * threads + ["poll"] * stops + ["calls"]
    watcher = ctl.spawn(*wrapper, ctl.program, *words, *actions)
    if stops:
        assert "--user-only" in watcher.await_event("notice")["message"]
        watcher.go()
    count = switches(watcher.finish().succeeded())
    assert count > CALLS if stops else count < CALLS / 10
