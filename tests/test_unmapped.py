"""Watches on addresses where nothing is mapped yet."""

import pytest

from support.ctl import Outcome, changes

SPARE = "0x50000000"
FROM_ZERO = [("0", "1"), ("1", "2")]
FROM_SEVEN = [("7", "1"), ("1", "2")]


@pytest.fixture(params=["auto", "ptrace", "pages", "step"])
def engine(request, machine):
    if request.param == "ptrace" and machine.arch in ("riscv64", "alpha"):
        pytest.skip("this CPU has no hardware slots")
    return f"--engine={request.param}"


@pytest.fixture
def program(case, engine):
    """Stepping through the dynamic linker takes seconds."""
    return case("late_mapping", *["-static"] * engine.endswith("step"))


def without_aslr(ctl, *argv) -> Outcome:
    return ctl.spawn("setarch", "-R", *argv).finish().succeeded()


@pytest.mark.parametrize(
    "how, expected",
    [
        ("mmap", FROM_ZERO),
        ("thread", FROM_ZERO),
        ("reserved", FROM_ZERO),
        ("reused", FROM_ZERO),
        ("file", FROM_SEVEN),
        ("moved", FROM_SEVEN),
        ("untouched", []),
    ],
)
def test_a_watch_waits_for_a_mapping_and_misses_nothing(ctl, program, engine, how, expected):
    outcome = ctl.json("watch", SPARE, engine, "--", program, how)
    assert changes(outcome.hits) == expected
    assert not any(hit["uncertain"] for hit in outcome.hits)
    assert outcome.story[: -len(expected) or None][-2:] == ["pending", "armed"]
    assert outcome.counts == (len(expected), 0, 0)


@pytest.mark.parametrize("how", ["heap", "stack"])
def test_an_address_from_an_earlier_run_is_watched(ctl, program, engine, how):
    launch = [ctl.program, "--json", "watch", engine]
    address = without_aslr(ctl, *launch, "current", "--", program, how).messages.split()[-1]
    outcome = without_aslr(ctl, *launch, address, "--", program, how)
    assert address in outcome.messages.splitlines()
    assert changes(outcome.hits) == FROM_ZERO


def test_an_address_in_a_library_gets_its_name(ctl, case):
    command = ["--", case("late_mapping"), "none"]
    named = without_aslr(ctl, ctl.program, "--json", "watch", "optind", *command).all("armed")[0]
    raw = without_aslr(ctl, ctl.program, "--json", "watch", f"{named['address']}/4", *command)
    assert [armed["name"] for armed in raw.all("armed")] == ["optind"]


def test_a_child_waits_for_its_own_mapping(ctl, program, engine):
    outcome = ctl.json("watch", SPARE, engine, "--forks", "--", program, "child")
    assert changes(outcome.hits) == FROM_ZERO


def test_a_local_below_the_stack_is_watched(ctl, program, engine):
    words = ["watch", "deep[1000]", "--at", "use_deep_stack", engine]
    assert changes(ctl.json(*words, "--", program, "stack").hits) == FROM_ZERO

    target = ctl.waiting(program, "stack")
    watcher = ctl.start(*words, "-p", target.pid)
    assert "waiting for a thread" in watcher.process.stderr.readline()
    target.go()
    assert "deep[1000]: 0 -> 1" in watcher.finish().succeeded().output


@pytest.mark.parametrize("how", ["follow", "ahead"])
def test_a_followed_pointer_may_lead_nowhere_at_first(ctl, program, engine, how):
    outcome = ctl.json("watch", "current->value", "--follow", engine, "--", program, how)
    assert changes(outcome.hits) == FROM_ZERO
    assert set(outcome.story[:-3]) == {"pending"}
    reasons = " ".join(state["reason"] for state in outcome.all("state"))
    assert f"nothing is mapped at {SPARE}" in reasons
    assert how == "ahead" or "nothing is mapped at 0x80" in reasons


def test_a_chain_of_followed_pointers_may_lead_nowhere_at_first(ctl, case):
    words = ["watch", "current->next->value", "--follow"]
    assert changes(ctl.json(*words, "--", case("late_mapping"), "follow").hits) == FROM_ZERO


def test_an_address_that_never_appears_is_told_at_the_end(ctl, program, engine):
    outcome = ctl.run("watch", SPARE, engine, "--", program, "none")
    assert (outcome.status, outcome.output) == (1, "nothing\n")
    assert f"never armed: nothing was ever mapped at {SPARE}" in outcome.messages


def test_a_typed_address_is_refused_in_a_running_process(ctl, program, engine):
    outcome = ctl.run("watch", SPARE, engine, "-p", ctl.waiting(program, "mmap").pid)
    assert outcome.status == 1 and f"nothing is mapped at {SPARE}" in outcome.messages


@pytest.mark.parametrize("address", ["0x10", "0x5555555555555550"])
def test_an_address_that_can_never_be_mapped_is_refused_at_once(ctl, program, engine, address):
    outcome = ctl.run("watch", address, engine, "--", program, "none")
    assert (outcome.status, outcome.output) == (1, "")
    assert f"nothing is mapped at {address}" in outcome.messages


def test_a_breakpoint_waits_for_its_code(ctl, case, on_x86_host):
    command = ["--", case("plugin_host"), case("plugin", "-shared", "-fPIC")]
    named = without_aslr(ctl, ctl.program, "--json", "break", "plugin_set", *command)
    raw = without_aslr(ctl, ctl.program, "--json", "break", named.hits[0]["pc"], *command)
    assert raw.hits[0]["pc"] == named.hits[0]["pc"]
