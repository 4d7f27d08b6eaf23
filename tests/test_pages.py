"""The pages engine watches any number of bytes, and the program behaves as it would unwatched."""

import collections
import json
import re
import signal
import subprocess

import pytest

from support.ctl import changes, functions

CAP_SYS_ADMIN = 21
BLOCKING = {
    "read": ("read", "arena.first"),
    "readv": ("readv", "arena"),
    "recvmsg": ("recvmsg", "arena"),
    "poll": ("poll", "arena.waits[0].revents"),
    "select": ("select", "arena.readable.fds_bits[0]"),
    "epoll": ("epoll", "arena.events[0]"),
}


@pytest.fixture
def program(compile_program):
    return lambda name: compile_program(f"pages/{name}.c")


@pytest.fixture
def watch(ctl, program):
    def run(name, scene, *words, status=0):
        options = ["--json", "--engine", "pages", "--at", "ready", "--stack", "3"]
        outcome = ctl.run("watch", *words, *options, "--", program(name), scene)
        assert outcome.status == status, outcome.messages
        assert outcome.all("armed") and outcome.counts[2] == 0
        assert "changed unseen" not in notices(outcome)
        return outcome

    return run


def written(outcome, field):
    return [hit["new"] for hit in outcome.hits if (hit["field"], hit["access"]) == (field, "write")]


def notices(outcome):
    return " ".join(notice["message"] for notice in outcome.all("notice"))


def endings(outcome):
    return " ".join(state.get("reason") or "" for state in outcome.all("state"))


@pytest.mark.parametrize("place", ["data", "heap", "stack", "shared"])
def test_every_kind_of_memory_names_the_member(watch, place):
    hits = watch("memory", place, "*block").hits
    assert [(hit["field"], hit["syscall"]) for hit in hits] == [
        ("block->values[3]", None),
        ("block->record.high", None),
        ("block->record.name", "read"),
    ]
    assert changes(hits[:2]) == [("0", "1"), ("0", "9")] and functions(hits[0])[0] == "touch"
    assert hits[2]["size"] == 100 and "a name of some length" in hits[2]["new"]
    assert all(hit["uncertain"] == (place == "shared") for hit in hits)


@pytest.mark.parametrize("place", ["data", "stack", "shared"])
def test_reads(ctl, watch, machine, program, place):
    if (machine.arch, place) == ("i386", "stack"):
        words = ["*block", "-a", "read", "--at", "ready", "--", program("memory"), place]
        assert "stack is unreadable" in ctl.run("watch", *words).messages
        return
    (hit,) = watch("memory", place, "block->values", "--access", "read").hits
    assert (hit["field"], hit["access"], hit["new"]) == ("block->values[3]", "read", "1")


@pytest.mark.parametrize(
    "what, words, fields",
    [
        ("big", ["--if", "new == 0xbad"], ["big.slot[300]"]),
        ("big", ["--if", "new.tail > old.tail"], ["big.tail"]),
        ("big", ["--if", "big.slot[300] && tid"], ["big.slot[300]", "big.tail"]),
        ("cells", ["--if", "new > 28 && old == 0"], ["cells[19].x"]),
        ("cells", ["--changes", "-n", "1"], ["cells[0].x"]),
    ],
)
def test_filters_on_a_large_watch(ctl, compile_program, what, words, fields):
    outcome = ctl.json("watch", what, *words, "--", compile_program("cases/large.c"))
    assert [hit["field"] for hit in outcome.hits] == fields
    assert "condition" not in notices(outcome)


def test_without_types_a_value_is_as_wide_as_its_store(ctl, compile_program, machine):
    program = compile_program("cases/large.c", "-g0")
    (hit,) = ctl.json("watch", "big", "--if", "new == 0xbad", "--", program).hits
    assert (hit["size"], hit["new"]) == (4 if machine.arch == "i386" else 8, str(0xBAD))


def test_racing_threads_lose_no_write_to_a_megabyte(watch):
    outcome = watch("memory", "race", "array")
    assert written(outcome, "array[1]") == [str(count) for count in range(1, 2001)]
    assert {hit["field"] for hit in outcome.hits} == {"array[1]"} | {
        f"array[{index * 61}]" for index in range(2000)
    }
    assert list(collections.Counter(hit["tid"] for hit in outcome.hits).values()) == [1000] * 4
    assert not any(hit["uncertain"] for hit in outcome.hits)


@pytest.mark.parametrize("access", ["write", "any"])
@pytest.mark.parametrize("scene", BLOCKING)
def test_a_blocked_call_is_a_hit_and_holds_up_no_other_thread(watch, machine, scene, access):
    if machine.arch == "i386" and scene == "recvmsg":
        pytest.skip("libc makes it through socketcall, which keeps the pages open")
    outcome = watch("calls", scene, "arena", "--access", access)
    assert written(outcome, "arena.turns") == ["1", "2", "3", "4", "5"]
    (hit,) = [hit for hit in outcome.hits if hit["syscall"] and hit["access"] == "write"]
    assert BLOCKING[scene][0] in hit["syscall"] and hit["field"] == BLOCKING[scene][1]
    assert "single-stepped" not in notices(outcome)


@pytest.mark.parametrize("access", ["write", "any"])
def test_futexes(watch, access):
    outcome = watch("calls", "condition", "arena", "--access", access)
    assert written(outcome, "arena.word") == ["0", "1", "0", "1"]
    assert "single-stepped" not in notices(outcome)

    outcome = watch("calls", "inheriting_mutex", "arena", "--access", access)
    assert written(outcome, "arena.count") == [str(count) for count in range(1, 41)]
    assert written(outcome, "arena.word") == ["9"]

    outcome = watch("calls", "robust_mutex", "arena", "--access", access)
    assert [hit["syscall"] for hit in outcome.hits if hit["syscall"]] == ["exit"]


def test_calls_that_read_and_calls_that_change_nothing(watch):
    hits = watch("calls", "small_calls", "arena", "--access", "any").hits
    seen = [(hit["syscall"], hit["access"], hit["field"]) for hit in hits if hit["syscall"]]
    assert {
        ("openat", "read", "arena.path"),
        ("write", "read", "arena.path"),
        ("ioctl", "write", "arena.count"),
        ("read", "write", "arena.bulk"),
    } <= set(seen)


@pytest.mark.parametrize("access", ["write", "any"])
@pytest.mark.parametrize("scene", ["children", "children_of_threads"])
def test_children_get_their_own_protection(watch, scene, access):
    outcome = watch("calls", scene, "arena", "--access", access)
    assert written(outcome, "arena.turns") == ["6"]
    assert "exec" in endings(outcome)


@pytest.mark.parametrize("access", ["write", "any"])
@pytest.mark.parametrize("scene", ["queued_in_order", "suspended", "interrupted", "restarted"])
def test_a_signal_frame_on_a_watched_page(watch, scene, access):
    outcome = watch("signals", scene, "arena", "--access", access)
    assert written(outcome, "arena.caught")[0] == "1"
    assert any(hit["field"] == "arena.stack" and hit["insn"] is None for hit in outcome.hits)


@pytest.mark.parametrize(
    "scene, marks",
    [
        ("own_handler", [1, 2, 3, 0]),
        ("all_blocked", [1]),
        ("barrier", [1, 2, 3]),
        ("ticking", range(1, 301)),
    ],
)
def test_handlers_and_masks_stay_as_they_were(watch, scene, marks):
    assert written(watch("signals", scene, "arena"), "arena.mark") == [*map(str, marks)]


@pytest.mark.parametrize("scene", ["elsewhere", "on_the_page", "with_the_handler_blocked"])
def test_a_real_crash_is_still_a_crash(watch, scene):
    outcome = watch("signals", f"crash_{scene}", "arena", status=128 + signal.SIGSEGV)
    assert written(outcome, "arena.mark") == ["1"]


def test_the_programs_own_mappings(watch):
    outcome = watch("memory", "remap", "*block")
    assert changes(outcome.hits) == [("0", "1"), ("1", "2"), ("0", "3"), ("4", "5"), ("5", "0")]
    assert outcome.hits[-1]["syscall"] == "madvise" and "unmapped" in notices(outcome)
    assert changes(watch("memory", "break", "*block").hits) == [("0", "1"), ("0", "2")]
    assert changes(watch("memory", "grow_stack", "*block").hits) == [("0", "1")]


def test_neighbours_are_counted_and_told_of(watch):
    outcome = watch("memory", "jostle", "crowd.watched")
    assert outcome.counts == (1, 0, 0) and outcome.events[-1]["neighbours"] == 1500
    assert "unwatched neighbours" in notices(outcome)


def test_strict_seccomp_is_refused(ctl, program):
    words = ["watch", "*block", "--at", "ready", "--", program("memory"), "confine"]
    outcome = ctl.run(*words)
    assert "strict seccomp" in outcome.messages and "Killed" not in outcome.messages


def test_seccomp_that_comes_later_harms_nothing(watch, machine):
    outcome = watch("memory", "confine_later", "*block")
    own = dict(re.findall(r"(\w+):\t(\w+)", machine.read("/proc/self/status")))
    is_admin = int(own["CapEff"], 16) >> CAP_SYS_ADMIN & 1
    goes_on = written(outcome, "block->values[0]") == ["7", "1"]
    assert goes_on != ("seccomp" in endings(outcome))
    assert not goes_on or (is_admin and own.get("Seccomp", "0") == "0")


def test_a_watch_ends_before_an_rseq_area_lands_on_it(watch, machine):
    outcome = watch("memory", "own_stack", "array")
    assert outcome.hits and ("rseq" in endings(outcome) or machine.arch == "alpha")


def test_auto_gives_slots_to_what_fits(ctl, compile_program, machine):
    cells = [f"cells[{index}].x" for index in range(20)]
    outcome = ctl.json("watch", *cells, "--at", "ready", "--", compile_program("cases/large.c"))
    assert [(hit["watch"], int(hit["new"])) for hit in outcome.hits] == [*zip(cells, range(10, 30))]
    engines = [event["engine"] for event in outcome.all("armed")]
    assert engines[4:] == ["pages"] * 16 and (engines[3] != "pages" or not machine.is_host)


@pytest.mark.parametrize("more", [[], ["--forks"]])
def test_auto_never_protects_pages_of_a_running_process(ctl, compile_program, more):
    target = ctl.waiting(compile_program("cases/large.c"))
    refused = ctl.run("watch", "big", *more, "-p", target.pid)
    assert refused.status == 1 and "--engine pages, which slows" in refused.messages


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_ending_restores_every_page_under_blocked_calls(ctl, program, machine, ending):
    target = ctl.spawn(program("calls"), "input")
    target.read_until("waiting")
    maps = machine.read(f"/proc/{target.pid}/maps")
    for _ in range(3):
        watcher = ctl.start("watch", "arena", "--engine", "pages", "--json", "-p", target.pid)
        watcher.await_event("armed")
        assert machine.read(f"/proc/{target.pid}/maps") != maps
        for _ in range(2):
            target.go()
            target.read_until("waiting")
        watcher.read_until('"syscall":"read"')
        watcher.signal(ending)
        watcher.finish()
        ctl.await_status(target.pid, "TracerPid", "0")
        assert machine.read(f"/proc/{target.pid}/maps") == maps
        target.go()
        target.read_until("waiting")
    target.process.stdin.close()
    target.finish().succeeded()


def data_and_bss(program):
    """Their start and size, and whether the program is position-independent."""
    listing = subprocess.check_output(["readelf", "-SW", program], text=True)
    found = re.findall(r"\] \.(?:data|bss) +\w+ +(\w+) \w+ (\w+)", listing)
    (start, _), (bss, size) = [(int(address, 16), int(size, 16)) for address, size in found]
    is_relocated = "DYN" in subprocess.check_output(["readelf", "-h", program], text=True)
    return start, bss + size - start, is_relocated


@pytest.mark.parametrize(
    "command",
    [
        ["/usr/bin/sort", "--parallel=2", "-r", __file__],
        [
            "/bin/bash",
            "-c",
            "trap 'echo caught' USR1; kill -USR1 $$; echo $(echo a | tr a b) {1..9}",
        ],
        [
            "/usr/bin/python3",
            "-SIuc",
            "import posix; print(sorted(map(str, range(20)))); posix._exit(0)",
        ],
    ],
    ids=["sort", "bash", "python3"],
)
def test_real_programs_with_all_their_static_data_watched(ctl, machine, tmp_path, command):
    if machine.name != "x86_64" or not machine.is_host:
        pytest.skip("it runs the host's programs, and knows where x86-64 loads them")
    start, size, is_relocated = data_and_bss(command[0])
    what = f"{start + is_relocated * 0x555555554000:#x}/{size}"
    words = ["watch", what, "--summary", "--stack", "1", "--json", "-o", tmp_path / "sites"]
    if "python3" in command[0]:
        words += ["--at", "Py_RunMain"]  # its start alone writes there for half a minute
    outcome = ctl.spawn("setarch", "-R", ctl.program, *words, "--", *command).finish().succeeded()
    assert outcome.output == subprocess.check_output(command, text=True)
    summary = json.loads((tmp_path / "sites").read_text().splitlines()[-1])
    assert summary["hits"] > 10 and not summary["lost"]
    assert "changed unseen" not in outcome.messages + (tmp_path / "sites").read_text()


def test_gdb_watches_and_steps_through_a_large_object(machine, compile_program):
    if not machine.is_host:
        pytest.skip("gdb runs on the host")
    program = compile_program("cases/large.c")
    commands = [f"target remote | {machine.program('debugd-gdbserver')} - {program}"]
    commands += ["break ready", "continue", "watch big.slot", "continue", "bt 1", "delete"]
    commands += ["watch cells[3]", "next", "stepi", "continue", "print big.tail", "continue"]
    options = ["-nx", "-batch", "-iex", "set sysroot /", "-iex", "set debuginfod enabled off"]
    argv = ["gdb", *options, *(f"-ex={command}" for command in commands), program]
    output = subprocess.run(argv, capture_output=True, text=True).stdout
    assert re.search(
        r"New value = .*2989.*#0 [^\n]*stray.*New value = \{x = 13.*= 9\n", output, re.S
    )
    assert "exited normally" in output and "SIGSEGV" not in output
