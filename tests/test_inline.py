"""The inline engine: patched stores give the usual hits, and leave the program as it was."""

import collections
import os
import re
import signal
import time
from pathlib import Path

import pytest

from support.ctl import changes, functions, line_of

pytestmark = pytest.mark.usefixtures("on_x86_host")


@pytest.fixture
def loop(compile_program):
    return compile_program("inline/loop.c")


@pytest.fixture
def hazards(compile_program):
    return compile_program("inline/hazards.c")


def watch(ctl, *words):
    return ctl.json("watch", "--engine", "inline", *words)


def made(outcome):
    return int(re.search(r"made (\d+)", outcome.messages)[1])


def notices(outcome):
    return " ".join(event["message"] for event in outcome.all("notice"))


def assert_chained(hits):
    assert not any(hit.get("uncertain") for hit in hits)
    assert [hit["old"] for hit in hits[1:]] == [hit["new"] for hit in hits[:-1]]
    times = [hit["time"] for hit in hits]
    assert times == sorted(times)


@pytest.mark.parametrize(
    "compiler,flags",
    [
        ("gcc", []),
        ("gcc", ["-O0", "-no-pie", "-fno-pie"]),
        ("gcc", ["-static"]),
        ("gcc", ["-static", "-DFILLS_LAST_PAGE"]),
        ("clang", []),
        ("clang", ["-O0"]),
    ],
)
def test_patched_hits_are_like_trapped_ones(ctl, compile_program, compiler, flags):
    program = compile_program("inline/loop.c", *flags, compiler=compiler)
    outcome = watch(ctl, "counter", "--regs", "--", program, "plain", "1000")
    hits = outcome.hits
    assert outcome.counts == (made(outcome), 0, 0) and not notices(outcome)
    assert changes(hits) == [(str(i), str(i + 1)) for i in range(len(hits))]
    assert_chained(hits)
    trapped, patched = hits[0], hits[-1]
    assert patched["engine"] == "inline" and patched.keys() == trapped.keys()
    assert all(patched[key] == trapped[key] for key in ("pc", "insn", "tid", "thread"))
    assert functions(patched) == functions(trapped)
    assert patched["stack"][0]["line"] == line_of("inline/loop.c", "the hot store")
    assert all(patched["registers"][name] == trapped["registers"][name] for name in ("rip", "rsp"))


@pytest.mark.parametrize("signals", [[], ["150"]])
def test_each_kind_of_store_keeps_registers_flags_and_red_zone(ctl, compile_program, signals):
    program = compile_program("inline/stores.c")
    outcome = watch(ctl, "watched", "--summary", "--", program, *signals)
    assert outcome.counts == (made(outcome), 0, 0) and not notices(outcome)


def test_trapped_and_kernel_writes_are_in_order_with_patched_ones(ctl, loop):
    outcome = watch(ctl, "counter", "--", loop, "mixed", "40")
    assert outcome.counts == (made(outcome), 0, 0)
    assert_chained(outcome.hits)
    assert sum(hit.get("syscall") == "read" for hit in outcome.hits) == 20


@pytest.mark.parametrize("attempt", range(12))
def test_a_call_that_returns_just_as_the_patches_come_is_a_hit(
    ctl, compile_program, without_bpf, attempt
):
    # A command would inherit the filter that forbids BPF, and then get no patches.
    target = ctl.spawn(compile_program("many_calls.c"), "wait", *["store", "kernel"] * 300)
    words = ["watch", "watched", "--json", "--engine", "inline", "--stack", 0, "-p", target.pid]
    watcher = ctl.spawn(*without_bpf, ctl.program, *words)
    watcher.await_event("armed")
    target.go()
    outcome = watcher.finish().succeeded()
    assert outcome.counts == (600, 0, 0) and not notices(outcome)


def test_one_stray_write_is_caught_with_its_stack(ctl, loop):
    outcome = watch(ctl, "counter", "--if", "new == -1", "--", loop, "stray", "10000000")
    first = outcome.hits[0]
    assert functions(first)[1:3] == ["stray", "main"]
    assert int(first["old"]) == made(outcome) - 4999999
    assert sum(outcome.counts) == made(outcome) + len(outcome.hits)


def test_a_stray_write_keeps_its_values_while_another_thread_stores(ctl, loop):
    stray = "-1000000000001"
    outcome = watch(ctl, "counter", "--if", f"new == {stray}", "--", loop, "race", "20")
    assert [functions(hit)[0] for hit in outcome.hits] == ["race_with_strays"] * 20


@pytest.mark.parametrize("attempt", range(4))
@pytest.mark.parametrize(
    "shape", ["1 1 4000 8 0 1", "2 2 10000 2 20 0"], ids=["one thread traps", "two threads trap"]
)
def test_a_raced_value_is_never_certain(ctl, compile_program, shape, attempt):
    program = compile_program("inline/mixed_race.c")
    words = ["--stack", "0", "--if", "new != old + 1", "--", program, *shape.split()]
    outcome = watch(ctl, "counter", *words)
    assert not changes(hit for hit in outcome.hits if not hit["uncertain"])
    assert outcome.counts == (len(outcome.hits), made(outcome) - len(outcome.hits), 0)


def test_threads_get_exact_values(ctl, loop):
    outcome = watch(ctl, "counter", "--stack", "0", "--", loop, "threads", "5000")
    assert outcome.counts == (made(outcome), 0, 0)
    assert_chained(outcome.hits)
    assert len({hit["tid"] for hit in outcome.hits}) == 5


@pytest.mark.parametrize("flags", [[], ["-O0", "-no-pie", "-fno-pie"]])
def test_a_summary_counts_each_stack(ctl, compile_program, flags):
    program = compile_program("inline/loop.c", *flags)
    outcome = watch(ctl, "counter", "--summary", "--", program, "paths", "3000000")
    assert outcome.counts == (made(outcome), 0, 0)
    # A compiler may copy a call in main, which makes two stacks of one path.
    counts, last = collections.Counter(), {}
    for group in outcome.all("site"):
        path = " ".join(functions(group)).split(" main")[0]
        counts[path] += group["count"]
        last[path] = group["last"]
    assert counts == {
        "bump": made(outcome) - 6000000,
        "bump by_left": 3000000,
        **{"bump" + " by_right" * depth: 1000000 for depth in (1, 2, 3)},
    }
    assert last["bump by_left"] == str(made(outcome) - 1)


def test_last_shows_the_last_hits(ctl, loop):
    outcome = watch(ctl, "counter", "--last", "5", "--", loop, "paths", "1000000")
    total = made(outcome)
    assert changes(outcome.hits) == [(str(i), str(i + 1)) for i in range(total - 5, total)]
    assert [hit["seq"] for hit in outcome.hits] == list(range(total - 4, total + 1))


@pytest.mark.parametrize(
    "condition,holds",
    [
        ("new % 1000 == limit", lambda new: new % 1000 == 5),
        (
            "new / *limit_pointer % 300 == 7 && old & 1",
            lambda new: new // 5 % 300 == 7 and ~new & 1,
        ),
        ("(char)counter == -3 || new == 2", lambda new: new % 256 == 253 or new == 2),
        ("tid && $rsp && (new << 52 >> 52) < -2040", lambda new: 2048 <= new % 4096 < 2056),
    ],
)
def test_conditions(ctl, loop, condition, holds):
    outcome = watch(ctl, "counter", "--if", condition, "--", loop, "plain", "10000")
    expected = [str(new) for new in range(1, made(outcome) + 1) if holds(new)]
    assert [hit["new"] for hit in outcome.hits] == expected
    assert sum(outcome.counts) == made(outcome)


def test_a_condition_that_reads_bad_memory_shows_the_hit(ctl, loop):
    condition = "new % 1000 == 0 && *(long *)new"
    outcome = watch(ctl, "counter", "--if", condition, "--", loop, "plain", "10000")
    assert len(outcome.hits) == made(outcome) // 1000
    assert all(hit["condition_failed"] for hit in outcome.hits)


def test_a_condition_does_not_fault_on_memory_that_has_gone(ctl, hazards):
    outcome = watch(ctl, "page.counter", "--if", "*pointer", "--", hazards, "unmap")
    assert [hit["condition_failed"] for hit in outcome.hits] == [True] * 3


def test_two_watches_stay_in_order(ctl, loop):
    outcome = watch(ctl, "counter", "second", "--", loop, "two", "5000")
    assert [hit["watch"] for hit in outcome.hits[-10000:]] == ["counter", "second"] * 5000


def test_attaching(ctl, loop):
    target = ctl.waiting(loop, "plain", "1000000")
    words = ["--engine", "inline", "--summary", "-p", str(target.pid)]
    watcher = ctl.start("--json", "watch", "counter", *words)
    watcher.await_event("armed")
    target.go()
    assert watcher.finish().succeeded().counts == (made(target.finish().succeeded()), 0, 0)


@pytest.mark.parametrize("scene", ["fork", "spawn", "mprotect", "signals", "futex", "exec"])
@pytest.mark.parametrize("flags", [[], ["-static"]])
def test_the_program_behaves_as_unwatched(ctl, compile_program, scene, flags):
    program = compile_program("inline/hazards.c", *flags)
    outcome = watch(ctl, "page.counter", "--summary", "--", program, scene)
    assert outcome.counts == (made(outcome), 0, 0) and not notices(outcome)


def test_a_discarded_page_comes_back_empty(ctl, hazards):
    watch(ctl, "page.counter", "--summary", "--", hazards, "discard")


def test_unloading_a_patched_library(ctl, hazards, compile_program):
    library = compile_program("inline/library.c", "-shared", "-fPIC")
    outcome = watch(ctl, "page.counter", "--summary", "--", hazards, "dlclose", library)
    assert outcome.counts == (made(outcome), 0, 0)


@pytest.mark.parametrize("attempt", range(8))
def test_a_library_that_comes_and_goes_is_not_called_unpatchable(ctl, compile_program, attempt):
    library = compile_program("inline/library.c", "-shared", "-fPIC")
    outcome = watch(ctl, "counter", "--summary", "--", compile_program("inline/reloads.c"), library)
    assert outcome.counts == (made(outcome), 0, 0) and not notices(outcome)


def test_a_seccomp_filter_ends_the_patches_first(ctl, hazards):
    outcome = watch(ctl, "page.counter", "--summary", "--", hazards, "seccomp")
    assert outcome.counts == (made(outcome), 0, 0) and "seccomp" in notices(outcome)


@pytest.mark.parametrize("seed", range(4))
def test_a_damaged_ring_is_reported(ctl, hazards, seed):
    outcome = watch(ctl, "page.counter", "--summary", "--", hazards, "scribble", str(seed))
    assert made(outcome) and outcome.counts[2] and "overwritten" in notices(outcome)


def test_the_end_of_the_watch_restores_code_and_mappings(ctl, hazards):
    words = ["--if", "new % 100000 == 0", "-n", "20", "--", hazards, "outlive"]
    assert made(watch(ctl, "page.counter", *words))


@pytest.mark.parametrize(
    "words,reason",
    [(["counter", "-a", "any"], "reads"), (["--at", "main", "argc"], "stack")],
)
def test_other_watches_go_to_the_usual_engine(ctl, compile_program, words, reason):
    program = compile_program("inline/loop.c", "-O0")
    outcome = watch(ctl, *words, "--", program, "unpatched", "10")
    assert reason in notices(outcome) and outcome.all("armed")[0]["engine"] != "inline"


def cpu_ticks(pid):
    return sum(map(int, Path(f"/proc/{pid}/stat").read_text().rsplit(")")[-1].split()[11:13]))


def test_auto_suggests_it_once(ctl, loop):
    target = ctl.waiting(loop, "unpatched", "1000000000")
    watcher = ctl.start("--json", "watch", "counter", "--if", "new < 0", "-p", str(target.pid))
    assert watcher.await_event("armed")["engine"] != "inline"
    target.go()
    assert "--engine inline" in watcher.await_event("notice")["message"]
    # A second of traps spans several of the daemon's looks. Nothing tells of it but /proc.
    goal = cpu_ticks(target.pid) + os.sysconf("SC_CLK_TCK")
    while cpu_ticks(target.pid) < goal:
        time.sleep(0.05)
    watcher.signal(signal.SIGINT)
    assert len(watcher.finish().succeeded().speed_advice) == 1
