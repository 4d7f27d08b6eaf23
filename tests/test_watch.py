"""`debugdctl watch` as a command: how it ends, its views, its text, and its refusals."""

import os
import pty
import re
import shutil
import signal
import subprocess
import tempfile
import termios
from pathlib import Path

import pytest

from support.ctl import changes, functions


@pytest.fixture
def busy(ctl, case):
    """A process that writes `counter` for ever."""
    target = ctl.waiting(case("needle"), 0)
    target.go()
    return target


def assert_runs_on_untraced(ctl, target):
    assert target.process.poll() is None
    assert ctl.status(target.pid, "TracerPid") == "0"
    assert ctl.status(target.pid, "State") in "RS"


def test_a_hit_has_every_documented_key(ctl, case):
    outcome = ctl.json("watch", "level", "--at", "ready", "--", case("same"))
    assert outcome.events[0].keys() >= {"watch", "address", "size", "engine"}
    keys = "seq time watch engine pid tid thread cpu access address size field old new uncertain"
    keys += " pc insn syscall registers stack stack_complete"
    frame_keys = {"pc", "function", "file", "line", "module", "inlined"}
    for seq, hit in enumerate(outcome.hits, 1):
        assert hit.keys() >= set(keys.split()) and hit["seq"] == seq
        assert all(re.fullmatch("0x[0-9a-f]+", word) for word in hit["registers"].values())
        assert all(frame.keys() == frame_keys for frame in hit["stack"])
    assert outcome.counts == (3, 0, 0)


def test_values_are_spelt_by_their_type(ctl, case):
    hits = ctl.json("watch", "config.mode", "config.ratio", "--at=ready", "--", case("config")).hits
    assert sorted(changes(hits)) == [("0", "2.5"), ("IDLE", "BUSY")]
    (hit,) = ctl.json("watch", "config.name", "--at=ready", "--", case("config")).hits
    assert hit["new"] == "0x1230"


def test_an_address_is_shown_by_its_name(ctl, case):
    program = case("config", "-no-pie")
    address = int(ctl.json("watch", "config.limit", "--", program).events[0]["address"], 16)
    (hit,) = ctl.json("watch", f" 0X{address:X}\r\n", "--at", "ready", "--", program).hits
    assert (hit["field"], hit["new"]) == ("config.limit", "-1")


@pytest.mark.parametrize("flags", [[], ["-static"]])
def test_a_thread_local_waits_for_the_program_to_start(ctl, case, flags):
    outcome = ctl.json("watch", "own", "--if", "new", "--", case("thread_local", *flags))
    assert outcome.story[:3] == ["pending", "armed", "1"] and len(outcome.hits) == 3


def test_a_library_of_the_program_is_watched_from_its_constructor(ctl, case):
    library = case("plugin", "-shared", "-fPIC")
    program = case("same", "-Wl,--no-as-needed", str(library))
    assert ctl.json("watch", "plugin_state", "--", program).story == ["pending", "armed", "1"]


def test_attaching_waits_for_dlopen(ctl, case):
    target = ctl.waiting(case("plugin_host"), case("plugin", "-shared", "-fPIC"))
    watcher = ctl.start("watch", "plugin_state", "--json", "-p", target.pid)
    assert watcher.await_event("state")["state"] == "pending"
    target.go()
    assert [hit["new"] for hit in watcher.finish().succeeded().hits] == ["1", "2", "1", "3"]


def test_follow_waits_while_the_pointer_is_null(ctl, case, machine):
    if machine.arch == "x86_64" and not machine.is_host:
        pytest.skip("QEMU reports the slot that trapped before along with the next one")
    outcome = ctl.json("watch", "current->references", "--follow", "--", case("heap"))
    assert outcome.story[-5:] == ["armed", "2", "moved", "51", "pending"]


def test_without_forks_a_watch_ends_at_exec_and_with_it_goes_through_a_wrapper(ctl, case):
    wrapped = ["--", "sh", "-c", f"{case('same')}; true"]
    assert ctl.json("watch", "level", "--forks", *wrapped).counts[0] == 3
    assert ctl.run("watch", "level", *wrapped).status == 1


@pytest.mark.parametrize("options, values", [([], "1"), (["--forks"], "321")])
def test_children_that_exist_are_watched_or_mentioned(ctl, compile_program, options, values):
    target = ctl.waiting(compile_program("prefork.c"))
    watcher = ctl.start("watch", "--json", "generation", *options, "-p", target.pid)
    for _ in values:
        watcher.await_event("armed")
    if not options:
        assert "--forks" in watcher.await_event("notice")["message"]
    target.go()
    assert [hit["new"] for hit in watcher.finish().succeeded().hits] == list(values)


def test_a_program_that_goes_into_the_background_is_mentioned(ctl, on_host):
    script = "exec 3<&0; read -u 3 >/dev/null 2>&1 &"
    watcher = ctl.start("watch", "--json", "last_command_exit_value", "--", "bash", "-c", script)
    assert "--forks" in watcher.await_event("notice")["message"]
    watcher.go()
    watcher.finish().succeeded()


def test_so_is_a_child_with_a_lower_id(ctl, compile_program, on_host):
    if int(ctl.machine.read("/proc/sys/kernel/pid_max")) > 1 << 16:
        pytest.skip("process ids take too long to wrap round here")
    program = compile_program("harm/wraps_pids.c", "-D_GNU_SOURCE")
    watcher = ctl.start("watch", "--json", "watched", "--", program)
    watcher.read_until("goes on in a child process")
    watcher.go()
    watcher.finish().succeeded()


def test_a_write_by_a_vfork_child_is_its_parents_old_value(ctl, case):
    child, parent = ctl.json("watch", "generation", "--forks", "--", case("family"), "vfork").hits
    assert (child["old"], child["new"], child["uncertain"]) == ("0", "5", False)
    assert (parent["old"], parent["new"]) == ("5", "6")


@pytest.mark.parametrize(
    "what, insn, frames",
    [
        ("target", "jmp *", ["jump_through", "main"]),
        ("own_stack[511]", "ret", ["callee", "call_on_own_stack"]),
    ],
)
def test_a_jump_or_return_through_the_bytes_is_found(ctl, compile_program, what, insn, frames):
    if ctl.machine.arch != "x86_64":
        pytest.skip("the program is x86-64 assembly")
    (hit,) = ctl.json("watch", what, "-a", "r", "--", compile_program("transfers.c")).hits
    assert hit["insn"].startswith(insn) and hit["pc"] == hit["stack"][0]["pc"]
    assert functions(hit)[:2] == frames


def test_text_names_the_function_behind_a_pointer(ctl, compile_program, on_x86_host):
    text = ctl.run("watch", "target", "--", compile_program("transfers.c")).succeeded().output
    assert re.search(r"target: 0x0 -> 0x[0-9a-f]+ <callee> ", text)


def test_text_shows_only_strings_that_cannot_have_changed(ctl, compile_program, on_x86_host):
    program = compile_program("pointers.c", "-O0")
    text = ctl.run("watch", "message", "--", program).succeeded().output
    assert re.search(r'message: 0x\w+ "plain\\\w+\[2J" -> 0x\w+ <changing> ', text)
    text = re.sub(r"=0x\w+", "", ctl.run("break", "take", "--", program).succeeded().output)
    assert 'take(constant "constant", local "on the stack", element <table+0x4>)' in text


def test_a_librarys_variable_says_whose_it_is(ctl, case):
    library = case("plugin", "-shared", "-fPIC")
    words = ["plugin_state", "level", "--", case("same", "-Wl,--no-as-needed", str(library))]
    whose = {armed["watch"]: armed["library"] for armed in ctl.json("watch", *words).all("armed")}
    assert whose == {"plugin_state": str(library), "level": None}


def test_a_misspelt_function_to_ignore_is_told_though_the_command_runs_on(ctl, case, on_host):
    watcher = ctl.start("watch", "counter", "--ignore", "tik", "-n1", "--", case("needle"), 0)
    assert "did you mean tick" in watcher.process.stderr.readline()
    watcher.signal(signal.SIGTERM)
    watcher.finish()


def test_a_step_from_a_breakpoint_changes_no_flag_of_its_own(ctl, compile_program, on_x86_host):
    outcome = ctl.json("step", "--at=take", "-n1", "--", compile_program("pointers.c", "-O0"))
    (step,) = outcome.all("step")
    assert step["insn"].startswith("mov") and "eflags" not in step["registers"]


def test_a_stopped_process_is_mentioned(ctl, busy, on_host):
    busy.signal(signal.SIGSTOP)
    ctl.await_status(busy.pid, "State", "T")
    stepper = ctl.start("step", "-n", "1", "-p", busy.pid)
    assert f"kill -CONT {busy.pid}" in stepper.process.stderr.readline()
    busy.signal(signal.SIGCONT)
    assert "1 instruction" in stepper.finish().succeeded().output


def test_a_crash_after_the_watch_has_ended_is_told(ctl, on_host):
    script = "(exit 3); read; kill -USR1 $$"
    watcher = ctl.start("watch", "last_command_exit_value", "-n1", "--", "bash", "-c", script)
    watcher.read_until("1 write")
    watcher.go()
    outcome = watcher.finish()
    assert outcome.status == 128 + signal.SIGUSR1 and "killed by SIGUSR1" in outcome.messages


@pytest.mark.parametrize("engine", ["auto", "ptrace"])
def test_break_shows_floating_point_arguments(ctl, compile_program, engine):
    outcome = ctl.json("break", "scale", "--engine", engine, "--", compile_program("fractions.c"))
    assert sorted(tuple(hit["arguments"].values()) for hit in outcome.hits) == sorted(
        (f"{turn}.5", str(turn), factor) for turn in range(20) for factor in "012"
    )
    assert outcome.counts == (60, 0, 0)


def test_count_is_exact_and_the_target_runs_on(ctl, busy):
    outcome = ctl.json("watch", "counter", "-n", 500, "-p", busy.pid)
    assert outcome.counts == (500, 0, 0)
    assert all(int(hit["new"]) == int(hit["old"]) + 1 for hit in outcome.hits[1:])
    assert_runs_on_untraced(ctl, busy)


def test_duration_ends_with_exact_counts(ctl, busy):
    outcome = ctl.json("watch", "counter", "--summary", "--duration", "0.2", "-p", busy.pid)
    (site,) = outcome.all("site")
    assert site["count"] == int(site["last"]) - int(site["values"][0]) + 1 == outcome.counts[0]
    assert_runs_on_untraced(ctl, busy)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_it_with_the_summary(ctl, busy, number):
    watcher = ctl.start("watch", "counter", "--json", "--if", "new % 100 == 0", "-p", busy.pid)
    watcher.await_event("hit")
    watcher.signal(number)
    outcome = watcher.finish().succeeded()
    assert outcome.counts[0] == len(outcome.hits)
    assert_runs_on_untraced(ctl, busy)


def test_a_signal_sent_to_us_alone_reaches_the_command(ctl, case):
    watcher = ctl.start("watch", "counter", "--json", "--last", 1, "--", case("needle"), 0)
    watcher.await_event("armed")
    watcher.signal(signal.SIGTERM)
    outcome = watcher.finish()
    assert (outcome.status, outcome.events[-1]["event"]) == (128 + signal.SIGTERM, "summary")


def test_a_closed_pipe_ends_it_even_when_nothing_is_written(ctl, case, on_host):
    target = ctl.waiting(case("same"))
    watcher = ctl.start("watch", "level", "-p", target.pid)
    watcher.read_until("watching level")
    watcher.process.stdout.close()
    assert "0 writes, 0 filtered, 0 lost" in watcher.finish().succeeded().messages
    assert_runs_on_untraced(ctl, target)


def test_a_signal_ends_it_though_the_reader_has_stalled(ctl, busy, on_host):
    watcher = ctl.start("watch", "counter", "--json", "-p", busy.pid)
    watcher.await_event("hit")
    watcher.signal(signal.SIGTERM)
    assert watcher.process.wait() == 0


def test_a_stalled_reader_does_not_hold_the_target_at_a_fork(ctl, on_host):
    script = "for i in {1..3000}; do :; done; (:); echo forked >&2"
    watcher = ctl.start(
        "watch", "last_command_exit_value", "-f", "--json", "--", "bash", "-c", script
    )
    assert watcher.process.stderr.readline() == "forked\n"
    outcome = watcher.finish().succeeded()
    assert len(outcome.output) > 2 << 20 and outcome.counts == (len(outcome.hits), 0, 0)


def test_a_full_disk_is_a_failure(ctl, busy):
    outcome = ctl.run("watch", "counter", "-o", "/dev/full", "-p", busy.pid)
    assert outcome.status == 1 and "No space left" in outcome.messages


def test_a_daemon_that_dies_is_reported_and_leaves_the_target_running(
    ctl, case, on_host, with_perf
):
    target = ctl.waiting(case("same"))
    watcher = ctl.start("watch", "level", "--json", "--stop", "-p", target.pid)
    watcher.await_event("armed")
    watcher.machine.kill(int(ctl.status(target.pid, "TracerPid")), signal.SIGKILL)
    outcome = watcher.finish()
    assert (outcome.status, outcome.counts) == (1, (0, 0, 0))
    assert "the daemon has stopped" in outcome.messages
    target.go()
    target.finish().succeeded()


def test_the_status_is_the_commands_and_its_output_stays_out_of_json(ctl, tmp_path):
    script = ["--", "sh", "-c", "echo hello; exit 7"]
    outcome = ctl.run("watch", "environ", "--json", *script)
    assert (outcome.status, outcome.messages) == (7, "hello\n") and outcome.counts
    outcome = ctl.run("watch", "environ", "--json", "-o", tmp_path / "hits é.json", *script)
    assert (outcome.status, outcome.output) == (7, "hello\n")
    assert '"event":"summary"' in (tmp_path / "hits é.json").read_text()


def test_the_command_inherits_no_descriptor_and_no_blocked_signal(ctl, machine):
    script = ["sh", "-c", "ls /proc/$$/fd; grep -E 'SigBlk|SigIgn|TracerPid' /proc/self/status"]
    plain = ctl.spawn(*script).finish().output
    assert ctl.run("watch", "environ", "-o", "/dev/null", "--", *script).output == plain


def test_a_process_is_found_by_its_name(ctl, case, tmp_path):
    program = shutil.copy(case("same"), tmp_path / f"a rather long name {os.getpid()}")
    first = ctl.waiting(program)
    words = ["watch", "level", "--duration", "1ms", "-p", program.name]
    assert ctl.json(*words).events[0]["pid"] == first.pid
    second = ctl.waiting(program)
    outcome = ctl.run(*words)
    assert outcome.status == 1 and f"{first.pid}, {second.pid}" in outcome.messages


def test_summary_ranks_stacks_by_count(ctl, case):
    outcome = ctl.json("watch", "counter", "--summary", "--", case("needle"), 400)
    sites = [(functions(site)[0], site["count"], site["last"]) for site in outcome.all("site")]
    assert sites == [("tick", 400, "400"), ("rogue", 1, "-1")]
    assert outcome.counts == (401, 0, 0) and not outcome.hits


def test_last_shows_what_led_to_a_crash(ctl, case):
    words = ["watch", "counter", "--last", 3, "--", case("needle"), 400, "crash"]
    outcome = ctl.run("--json", *words)
    assert outcome.status == 128 + signal.SIGTERM
    assert [(hit["seq"], hit["new"]) for hit in outcome.hits] == [
        (399, "398"),
        (400, "399"),
        (401, "400"),
    ]
    text = ctl.run(*words).output
    assert "tick " in text and "as #399" in text and "was killed by SIGTERM" in text


@pytest.mark.parametrize("is_reaped", [False, True])
def test_the_signal_that_ends_an_attached_process_is_told(ctl, case, on_host, is_reaped):
    if is_reaped and tuple(map(int, re.findall(r"\d+", os.uname().release)[:2])) < (6, 15):
        pytest.skip("only Linux 6.15 keeps the status of a process that has been reaped")
    target = ctl.waiting(case("same"))
    watcher = ctl.start("watch", "level", "--json", "-p", target.pid)
    watcher.await_event("armed")
    watcher.signal(signal.SIGSTOP)
    target.signal(signal.SIGKILL)
    if is_reaped:
        target.finish()
    watcher.signal(signal.SIGCONT)
    assert watcher.await_event("killed")["signal"] == signal.SIGKILL


def test_last_shows_what_led_to_a_childs_crash(ctl, compile_program, on_host):
    outcome = ctl.json(
        "watch", "step", "-f", "--last=1", "--", compile_program("endings.c"), "fork"
    )
    told = [event.get("new", event.get("signal")) for event in outcome.events[2:-1]]
    assert told == ["2", signal.SIGABRT, signal.SIGABRT, "4"]
    assert [event["event"] for event in outcome.events[3:5]] == ["crash", "killed"]


def test_a_frame_that_longjmp_has_left_makes_no_hit_with_no_stack(ctl, compile_program, on_host):
    program = compile_program("endings.c", "-O0")
    outcome = ctl.json("watch", "local", "--at=leave", "--stack=0", "--", program)
    assert outcome.story == ["armed", "1", "ended"]


def test_ignore_hides_a_function_anywhere_on_the_stack(ctl, case):
    target = ["--", case("needle"), 400]
    assert ctl.json("watch", "counter", "--ignore", "tick", *target).counts == (1, 400, 0)
    outcome = ctl.json("watch", "counter", "--ignore", "main", "--stack", 0, *target)
    assert outcome.counts == (0, 401, 0)
    outcome = ctl.json("watch", "counter", "--ignore", "tock", "--stack", 0, *target)
    assert outcome.counts == (401, 0, 0) and "did you mean tick" in outcome.messages


def test_a_stack_that_is_cut_says_so(ctl, case):
    for depth, names in (0, []), (1, ["guilty"]), (3, ["guilty", "reload", "main"]):
        (hit,) = ctl.json("watch", "config.limit", "--stack", depth, "--", case("config")).hits
        assert (functions(hit), hit["stack_complete"]) == (names, False)


def test_text_shows_the_source_once_for_each_stack(ctl, case):
    lines = ctl.run("watch", "counter", "--", case("needle"), 4).succeeded().output.splitlines()
    assert re.match(r'watching counter \(long.*, \d bytes at 0x\w+\) in \d+ "needle"', lines[0])
    assert re.fullmatch(r'#1 \+\d+\.\d{3}s  counter: 0 -> 1   thread \d+ "needle"', lines[1])
    assert re.fullmatch(r" +tick +needle.c:\d+ +counter = value;", lines[2])
    assert lines[2].index("needle.c") == lines[3].index("needle.c")
    assert sum(line.endswith("as #1") for line in lines) == 3
    assert lines[-1] == "5 writes from 2 places, 0 filtered, 0 lost"


def test_a_thread_name_cannot_reach_the_terminal(ctl, case):
    text = ctl.run("watch", "shared", "--regs", "--", case("threads")).succeeded().output
    assert "\033" not in text and "\\xff\\x1b" in text


def on_terminal(ctl, *words, columns=80, **environment):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, columns))
    argv = ctl.machine.command([ctl.program, *words])
    environment = {**os.environ, "TERM": "xterm", "NO_COLOR": "", **environment}
    with subprocess.Popen(argv, stdout=theirs, stderr=theirs, env=environment):
        os.close(theirs)
        shown = b""
        try:
            while more := os.read(ours, 1 << 16):
                shown += more
        except OSError:  # the other end has closed
            pass
    os.close(ours)
    return shown.decode()


def test_a_terminal_gets_colour_unless_told_otherwise(ctl, case, on_host):
    words = ["watch", "level", "--", case("same")]
    assert "\033[1m" in on_terminal(ctl, *words)
    assert "\033" not in on_terminal(ctl, *words, NO_COLOR="1")


def test_a_terminal_gets_a_table_when_hits_come_too_fast(ctl, case, on_host):
    shown = on_terminal(ctl, "watch", "counter", "--", case("needle"), 5000, NO_COLOR="1")
    assert "too fast to read" in shown and shown.count("\n#") < 1000
    assert "5000 writes (100.0%)" in shown and "5001 writes from 2 places" in shown


def test_the_table_marks_lines_that_a_narrow_terminal_cuts(ctl, busy, on_host):
    words = ["watch", "counter", "--summary", "-n", 20000, "-p", busy.pid]
    tables = re.findall(r"\033\[\?7l(.*?)\033\[\?7h", on_terminal(ctl, *words, columns=30), re.S)
    lines = re.sub(r"\033\[[0-9;]*m", "", "".join(tables)).splitlines()
    assert max(map(len, lines)) == 30 and lines[-1].endswith("...")


def test_stop_leaves_the_process_at_the_first_matching_hit(ctl, case):
    target = ctl.waiting(case("needle"), 400)
    options = ["--if", "new == -1 || new == 7", "--ignore", "tick", "--stop"]
    watcher = ctl.start("watch", "counter", "--json", *options, "-p", target.pid)
    watcher.await_event("armed")
    target.go()
    outcome = watcher.finish().succeeded()
    assert outcome.counts == (1, 300, 0) and f"kill -CONT {target.pid}" in outcome.messages
    ctl.await_status(target.pid, "State", "T")
    (thread,) = ctl.json("stack", "-p", target.pid).all("thread")
    assert functions(thread)[:2] == ["rogue", "main"]
    assert ctl.status(target.pid, "TracerPid") == "0"
    target.signal(signal.SIGCONT)
    target.finish().succeeded()


def test_gdb_opens_on_the_thread_that_made_the_hit(ctl, case, on_host):
    watcher = ctl.start("watch", "shared", "--if", "new == 2", "--gdb", "--", case("threads"))
    watcher.process.stdin.write("backtrace\nprint shared\ncontinue\n")
    watcher.process.stdin.close()
    output = watcher.finish().output
    assert re.search(r"#1 .* elder ", output) and "$1 = 2" in output
    assert "exited normally" in output


def test_an_ordinary_user_gets_the_same_hits(ctl, case, machine, on_host):
    if os.geteuid():
        pytest.skip("every other test is an ordinary user's already")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o755)
        for program in ctl.program, machine.program("debugd"), case("threads"):
            shutil.copy(program, folder)
        as_nobody = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
        watch = [*as_nobody, folder / "debugdctl", "watch", "--json", "shared"]
        outcome = ctl.spawn(*watch, "--", folder / "threads").finish().succeeded()
        assert outcome.story == ["armed", "1", "2", "3", "4"]

        refused = ctl.spawn(*watch, "-p", ctl.waiting(case("threads")).pid).finish()
        assert refused.status == 1 and "belongs to root" in refused.messages


@pytest.mark.parametrize(
    "words, message",
    [
        ("curent", "did you mean current"),
        ("current->refs", "references"),
        ("current->references", "null pointer"),
        ("0x10", "nothing is mapped"),
        ("current --at redy", "did you mean ready"),
        ("current --at current", "is a variable"),
        ("current --if nonesuch", "nonesuch"),
    ],
)
def test_what_cannot_be_watched_fails_with_the_cause(ctl, case, words, message):
    outcome = ctl.run("watch", *words.split(), "--", case("heap"), "wait")
    assert (outcome.status, outcome.output) == (1, "")
    assert message in outcome.messages


def test_a_name_that_no_library_ever_defines_is_a_failure(ctl, case):
    library = case("plugin", "-shared", "-fPIC")
    outcome = ctl.run("watch", "plugin_stat", "--", case("plugin_host"), library)
    assert outcome.status == 1 and "never armed" in outcome.messages
    assert "did you mean plugin_state" in outcome.messages


def test_a_typo_fails_at_once_though_the_program_can_load_libraries(ctl, on_host):
    outcome = ctl.run("watch", "last_comand_exit_value", "--", "bash", "-c", "echo started")
    assert (outcome.status, outcome.output) == (1, "")
    assert "did you mean last_command_exit_value" in outcome.messages


@pytest.mark.parametrize(
    "words, status, message",
    [
        ("", 2, "Usage"),
        ("wacth", 2, "did you mean watch"),
        ("watch -p 1", 2, "say what to watch"),
        ("watch x -p 1 -- true", 2, "one target"),
        ("watch 0x1000 4711 --socket /no/such/socket", 2, "put -p before the process 4711"),
        ("watch x --socket /no/such/socket --", 2, "no command follows"),
        ("watch x if x -- true", 2, "--if 'EXPR'"),
        ("watch x --ignore a.c:3 -- true", 2, "name of a function"),
        ("watch x --if= -- true", 2, "--if is empty"),
        ("watch x -- /", 126, "it is a directory"),
        ("watch x -- A=1 true", 127, "set variables before"),
        ("watch x /bin/sh", 2, "put -- before it"),
        ("watch p-> -p 1", 2, "^"),
        ("watch x --if 1+ -p 1", 2, "^"),
        ("watch x -n 0 -p 1", 2, "1 or more"),
        ("watch x -n -3 -p 1", 2, "1 or more"),
        ("watch x --duration soon -p 1", 2, "--duration"),
        ("watch x --access sideways -p 1", 2, "write, read or any"),
        ("watch x --summary --last 3 -p 1", 2, "choose one"),
        ("watch x -p 4194305", 1, "no process 4194305"),
        ("watch x -p no-such-name", 1, "no process is called"),
        ("watch x -o /no/such/folder -- true", 1, "cannot write"),
        ("--socket /no/such/socket watch x -- true", 1, "/no/such/socket"),
        ("watch x -- no-such-program", 127, "command not found"),
        ("watch x -- /dev/null", 126, "Permission denied"),
        ("stack", 2, "-p PID"),
        ("step --method fast -- true", 2, "auto, hardware or software"),
    ],
)
def test_wrong_usage_gets_one_clear_message(ctl, words, status, message):
    outcome = ctl.run(*words.split())
    assert (outcome.status, outcome.output) == (status, "")
    assert message in outcome.messages
