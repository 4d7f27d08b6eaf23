"""The situations that watchpoint tools get wrong: by gcc and by clang, on each engine."""

import collections
import concurrent.futures
import contextlib
import os
import select
import signal
import subprocess

import pytest

from support.ctl import changes, functions, line_of


@pytest.fixture(params=["bpf", "sdtrig", "ptrace", "pages", "step"])
def engine(request, machine):
    if request.param == "sdtrig":
        request.getfixturevalue("with_sdtrig")
    if request.param == "ptrace" and not machine.has_slots:
        pytest.skip("this CPU has no hardware slots")
    if request.param == "bpf" and machine.arch not in ("x86_64", "i386", "aarch64"):
        pytest.skip("there is no BPF program for this architecture")
    if request.param == "bpf" and machine.is_host and os.geteuid():
        pytest.skip("BPF needs root")
    return request.param


@pytest.fixture
def long_run(machine, engine):
    if engine == "step" and not machine.is_host:
        pytest.skip("stepping through all of it takes minutes under emulation")


@pytest.fixture
def watch(ctl, engine):
    """Watches from ready() to the end of a program that must succeed."""

    def run(program, *words, arguments=()):
        options = ["--engine", engine, "--at", "ready"]
        outcome = ctl.json("watch", *words, *options, "--", program, *arguments)
        has_moved = any("taken over" in notice["message"] for notice in outcome.all("notice"))
        assert {event["engine"] for event in outcome.all("armed")} == {engine}
        assert {hit["engine"] for hit in outcome.hits} == {"ptrace" if has_moved else engine}
        assert outcome.counts[2] == 0
        return outcome

    return run


def test_every_thread_is_covered(watch, build):
    hits = watch(build("threads"), "shared").hits
    assert changes(hits) == [("0", "1"), ("1", "2"), ("2", "3"), ("3", "4")]
    assert [functions(hit)[1] for hit in hits] == ["main", "elder", "grandchild", "latecomer"]
    assert [hit["thread"] for hit in hits] == ["main", "elder", "grandchild", 'late "\\xff\\x1b']
    assert len({hit["tid"] for hit in hits}) == 4
    assert all(hit["stack_complete"] and not hit["uncertain"] for hit in hits)


def test_attaching_covers_old_and_new_threads(ctl, engine, build):
    target = ctl.waiting(build("threads"))
    watcher = ctl.start("watch", "shared", "--json", "--engine", engine, "-p", target.pid)
    assert watcher.await_event("armed")["threads"] == 2
    target.go()
    assert watcher.finish().succeeded().story == ["armed", "1", "2", "3", "4"]
    target.finish().succeeded()


def test_a_store_across_two_slots_is_one_hit(watch, build, machine):
    hits = watch(build("unaligned"), "packet.length").hits
    assert changes(hits[-1:]) == [(str(0x11223344), str(0x7F223344))]
    writers = [functions(hit)[0] for hit in hits]
    # Elsewhere compilers split an unaligned store.
    assert writers[: 1 if machine.arch == "x86_64" else -1] + ["poke"] == writers
    assert set(writers[:-1]) == {"set_length"}


def test_neighbours_are_no_hits(watch, build, machine):
    if machine.arch == "alpha":
        pytest.skip("there small objects are stored together with their neighbours")
    (hit,) = watch(build("unaligned"), "packet.tag").hits
    assert (hit["field"], hit["size"], hit["new"]) == ("packet.tag[2]", 1, "'Z'")


def test_a_bit_field_hides_stores_that_leave_it_alone(watch, build, machine):
    if machine.arch == "alpha":
        pytest.skip("there small objects are stored together with their neighbours")
    outcome = watch(build("bitfield"), "flags.state")
    assert [functions(hit)[0] for hit in outcome.hits] == ["set_each", "clobber"]
    assert changes(outcome.hits) == [("0", "5"), ("5", "2")]
    assert outcome.counts == (2, 2, 0)


def test_a_large_struct_names_the_member(ctl, build):
    outcome = ctl.json("watch", "big", "--at", "ready", "--", build("large"))
    assert [(hit["field"], hit["old"], hit["new"]) for hit in outcome.hits] == [
        ("big.head", "0", "1"),
        ("big.slot[300]", "0", str(0xBAD)),
        ("big.tail", "0", "9"),
    ]


def test_many_watches_are_all_seen_or_refused(ctl, engine, build):
    cells = [f"cells[{index}].x" for index in range(20)]
    options = ["--json", "--engine", engine, "--at", "ready"]
    outcome = ctl.run("watch", *cells, *options, "--", build("large"))
    if engine in ("pages", "step"):
        assert [(hit["watch"], int(hit["new"])) for hit in outcome.hits] == list(
            zip(cells, range(10, 30))
        )
    else:
        assert outcome.status == 1 and "slot" in outcome.messages and not outcome.hits


def test_each_bulk_overwrite_is_one_hit(watch, build, machine):
    if machine.arch != "x86_64":
        pytest.skip("the program is x86 assembly")
    # If a page fault follows within the same `rep`, QEMU takes the trap in the kernel's handler.
    flags = [] if machine.is_host else ["-DWITHOUT_FAULTS"]
    hits = watch(build("bulk", *flags), "area.victim").hits
    assert [int(hit["new"]) for hit in hits] == [0x1111111111111111 * n for n in (1, 2, 3, 4)]
    for hit, writer in zip(hits, ["by_memset", "by_memcpy", "by_vector", "by_string"]):
        assert writer in functions(hit)
    assert hits[3]["insn"].startswith("rep stos")


def test_a_write_by_the_kernel_is_never_blamed_on_the_next_writer(watch, build):
    *by_kernel, innocent = watch(build("kernel"), "frame.victim").hits
    overwritten = str(int("42" * innocent["size"], 16))
    assert (functions(innocent)[0], innocent["new"]) == ("innocent", "7")
    (hit,) = by_kernel
    assert (hit["syscall"], hit["old"], hit["new"]) == ("read", "0", overwritten)
    assert "overlong_read" in functions(hit)
    assert all(int(frame["pc"], 16) < 1 << 63 for frame in hit["stack"])
    assert (innocent["old"], innocent["uncertain"]) == (overwritten, False)


def test_children_are_left_alone_by_default(watch, build):
    assert changes(watch(build("family"), "generation").hits) == [("0", "1"), ("1", "4")]


def test_forks_and_execs_keep_old_values_apart(watch, build, long_run):
    hits = watch(build("family"), "generation", "--forks").hits
    assert changes(hits) == [("0", "1"), ("1", "2"), ("0", "3"), ("1", "4")]
    assert hits[0]["pid"] == hits[3]["pid"] != hits[1]["pid"] == hits[2]["pid"]
    assert all(functions(hit)[0] == "main" for hit in hits)


def test_a_pending_watch_catches_the_constructor_at_each_load(watch, build, long_run):
    library = build("plugin", "-shared", "-fPIC")
    outcome = watch(build("plugin_host"), "plugin_state", arguments=[library])
    assert outcome.story == "pending armed 1 2 pending armed 1 3 pending".split()
    assert [functions(hit)[0] for hit in outcome.hits] == ["plugin_start", "plugin_set"] * 2


def test_each_thread_has_its_own_thread_local(watch, build, engine):
    if engine == "pages":
        pytest.skip("it refuses thread-local storage")
    hits = watch(build("thread_local"), "own").hits
    hits = [hit for hit in hits if functions(hit)[0] == "set_own"]
    assert sorted(changes(hits)) == [("0", "1"), ("0", "20"), ("0", "30")]
    assert len({hit["address"] for hit in hits}) == 3


def test_a_watch_stays_where_the_pointer_led_and_says_so(watch, build):
    outcome = watch(build("heap"), "current->references")
    assert [functions(hit)[0] for hit in outcome.hits] == ["retain", "stale_write"]
    assert changes(outcome.hits) == [("1", "2"), ("2", "99")]
    assert any("--follow" in notice["message"] for notice in outcome.all("notice"))


def test_follow_moves_with_the_pointer(watch, build, machine, engine):
    if (machine.arch, engine) == ("x86_64", "bpf") and not machine.is_host:
        pytest.skip("QEMU reports the slot that trapped before along with the next one")
    outcome = watch(build("heap"), "current->references", "--follow")
    assert outcome.story == ["armed", "2", "moved", "51", "pending"]
    assert changes(outcome.hits) == [("1", "2"), ("50", "51")]
    assert outcome.all("state")[0]["address"] == outcome.hits[1]["address"]


def check_race_and_calm(hits):
    """For the hits of `atomic calm`. Only those of the race may be uncertain."""
    assert list(collections.Counter(hit["tid"] for hit in hits).values()) == [1000] * 4 + [10]
    certain = changes(hit for hit in hits if not hit["uncertain"])
    assert all(int(new) == int(old) + 1 for old, new in certain)
    assert len(set(certain)) == len(certain)
    # The first calm hit takes its old value from the last hit of the race.
    assert certain[-9:] == [(str(old), str(old + 1)) for old in range(4001, 4010)]


def test_racing_writers_are_counted_exactly_and_never_misreported(watch, build, engine, long_run):
    hits = watch(build("atomic"), "total", "--stack", "1", arguments=["calm"]).hits
    check_race_and_calm(hits)
    assert engine != "pages" or not any(hit["uncertain"] for hit in hits)


def test_a_stack_crosses_a_signal_frame(watch, build):
    (hit,) = watch(build("handler"), "caught").hits
    ours = [name for name in functions(hit) if name in ("on_alarm", "interrupted", "main")]
    assert ours == ["on_alarm", "interrupted", "main"] and hit["stack_complete"]


@pytest.mark.parametrize(
    "options, seen, counts",
    [
        ([], ["write 5", "write 6", "write 6"], (3, 0, 0)),
        (["--changes"], ["write 6"], (1, 2, 0)),
        (["--access", "read"], ["read 6"], None),
        (["--access", "any"], ["write 5", "write 6", "write 6", "read 6"], (4, 0, 0)),
    ],
)
def test_stores_of_the_same_value_and_reads(watch, build, options, seen, counts):
    outcome = watch(build("same"), "level", *options)
    assert [f"{hit['access']} {hit['new']}" for hit in outcome.hits] == seen
    assert counts in (None, outcome.counts)


def test_a_shared_mapping_is_warned_of(watch, build):
    outcome = watch(build("alias"), "*view")
    assert any("shared mapping" in notice["message"] for notice in outcome.all("notice"))
    assert [hit["new"] for hit in outcome.hits] == ["1", "5"]
    assert outcome.hits[1]["uncertain"]


def test_a_separate_debug_file_names_statics(watch, build, machine, tmp_path):
    program, debug = tmp_path / "config", tmp_path / "config.debug"
    objcopy = machine.tool("objcopy")
    subprocess.run([*objcopy, "--only-keep-debug", build("config"), debug], check=True)
    strip = ["--strip-all", f"--add-gnu-debuglink={debug}", build("config"), program]
    subprocess.run([*objcopy, *strip], check=True)
    (hit,) = watch(program, "config.limit").hits
    assert (hit["old"], hit["new"]) == ("10", "-1")
    assert functions(hit)[:3] == ["guilty", "reload", "main"]


def test_a_condition_finds_the_one_bad_write(watch, build, engine, machine):
    writes = 20000 if engine == "bpf" and machine.is_host else 400
    outcome = watch(build("needle"), "counter", "--if", "new < 0", arguments=[writes])
    assert outcome.counts == (1, writes, 0)
    assert changes(outcome.hits) == [(str(writes // 4 * 3), "-1")]
    assert functions(outcome.hits[0])[0] == "rogue"


def test_the_blame_is_on_the_store_and_not_the_next_line(watch, build):
    (hit,) = watch(build("config"), "config.limit").hits
    guilty, caller = hit["stack"][:2]
    assert (guilty["function"], guilty["inlined"], guilty["pc"]) == ("guilty", True, hit["pc"])
    assert guilty["line"] == line_of("cases/config.c", "culprit")
    assert (caller["function"], caller["inlined"]) == ("reload", False)


def test_a_local_is_watched_until_its_own_call_returns(ctl, engine, build):
    place = f"locals.c:{line_of('cases/locals.c', 'armed here')}"
    outcome = ctl.json("watch", "local", "--at", place, "--engine", engine, "--", build("locals"))
    assert outcome.story == ["armed", "21", "22", "ended"]


def test_a_local_ends_when_its_frame_is_jumped_out_of(ctl, engine, build):
    place = f"locals.c:{line_of('cases/locals.c', 'before the jump')}"
    outcome = ctl.json("watch", "local", "--at", place, "--engine", engine, "--", build("locals"))
    assert outcome.story == ["armed", "101", "ended"]


@pytest.mark.parametrize(
    "what, access, blamed",
    [
        ("link_cell", "read", [("load_over_base", "mov (%rax),%rax")]),
        ("target", "read", [("call_through", "call *"), ("jump_through", "jmp *")]),
        ("new_stack[511]", "write", [("push_by_call", "call *%rax")]),
        ("by_generated_code", "write", [(None, "mov %rsi,(%rdi)")] * 3),
    ],
)
def test_awkward_instructions_are_blamed_rightly_or_not_at_all(
    watch, build, machine, what, access, blamed
):
    if machine.arch != "x86_64":
        pytest.skip("the program is x86 assembly")
    hits = watch(build("awkward"), what, "--access", access).hits
    assert len(hits) == len(blamed)
    for hit, (function, text) in zip(hits, blamed):
        assert hit["access"] == access
        assert (functions(hit)[0], hit["insn"][: len(text)]) == (function, text)


def test_a_stalled_worker_does_not_hide_a_race(ctl, case, on_host):
    """The worker then handles a thread's trap long after another's hit has read its value."""
    target = ctl.waiting(case("atomic"), "calm")
    options = ["--engine", "ptrace", "--stack", "0", "--json"]
    watcher = ctl.start("watch", "total", *options, "-p", target.pid)
    watcher.await_event("armed")
    worker = os.pidfd_open(int(ctl.status(target.pid, "TracerPid")))
    ended = os.pidfd_open(target.pid)
    with concurrent.futures.ThreadPoolExecutor() as pool:
        outcome = pool.submit(watcher.finish)
        target.go()
        with contextlib.suppress(ProcessLookupError):
            while not select.select([ended], [], [], 0.002)[0]:
                signal.pidfd_send_signal(worker, signal.SIGSTOP)
                select.select([ended], [], [], 0.06)  # the stall: longer than a hit is kept back
                signal.pidfd_send_signal(worker, signal.SIGCONT)
    os.close(worker)
    os.close(ended)
    check_race_and_calm(outcome.result().succeeded().hits)
