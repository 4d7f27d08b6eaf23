"""Being traced changes nothing that the target can see: signals, calls, tracers and privileges."""

import signal
import subprocess

import pytest

from support.service import ALICE, OUTSIDER


@pytest.fixture
def program(compile_program):
    return lambda name, *flags, **options: compile_program(f"tracing/{name}.c", *flags, **options)


@pytest.fixture
def public(service, program):
    """Copies a program to where other users can run it."""

    def copy(name, new_name=None):
        path = f"{service.folder}/{new_name or name}"
        service.sh('cp "$1" "$2"', program(name), path)
        return path

    return copy


def notices(outcome):
    return " ".join(event["message"] for event in outcome.all("notice"))


@pytest.mark.parametrize("writer", ["self", "thread"])
@pytest.mark.parametrize("how", ["signalfd", "sigwait", "handler"])
@pytest.mark.parametrize("engine", ["ptrace", "pages"])
def test_hits_do_not_discard_a_pending_sigcont(ctl, program, engine, how, writer):
    words = ["watch", "watched", "--engine", engine, "--summary"]
    hits, _, lost = ctl.json(*words, "--", program("continued"), how, writer).counts
    assert lost == 0 and (hits == 40 if writer == "self" else hits >= 40)


@pytest.mark.parametrize(
    "words",
    [
        ["watch", "watched", "--engine", "ptrace"],
        ["break", "tick", "--engine", "ptrace"],
    ],
    ids=" ".join,
)
def test_a_sigcont_from_before_the_watch_is_still_pending_after_it(ctl, program, words):
    target = ctl.waiting(program("continued"), "late", "self")
    watcher = ctl.start(*words, "--json", "-n", 2, "-p", target.pid)
    watcher.await_event("armed")
    target.go()
    assert watcher.finish().succeeded().counts == (2, 0, 0)
    target.go()
    target.finish().succeeded()


def test_a_stop_from_bpf_does_not_discard_a_pending_sigcont(machine, program, on_x86_host):
    server = f"{machine.program('debugd-gdbserver')} - {program('continued')} signalfd self"
    commands = ["set sysroot /", f"target remote | {server}"]
    commands += ["handle SIGSTOP SIGCONT nostop noprint pass", "watch watched", "continue"]
    commands += ["continue 100"]
    argv = ["gdb", "-batch", "-nx", *(f"-ex={each}" for each in commands), program("continued")]
    assert "exited normally" in subprocess.check_output(argv, text=True)


def test_detaching_fails_no_call_that_is_being_entered(ctl, program, on_host):
    target = ctl.waiting(program("polling"))
    for _ in range(10):
        ctl.run("watch", "watched", "--engine", "ptrace", "--duration", "0.02", "-p", target.pid)
    assert target.process.poll() is None, target.finish().messages
    target.go()
    target.finish().succeeded()


@pytest.mark.parametrize("call", ["write", "send", "recvmsg"])
@pytest.mark.parametrize("engine", ["ptrace", "pages", "stack"])
def test_a_transfer_that_outlasts_the_tracing_is_completed(ctl, program, machine, engine, call):
    if machine.arch == "alpha":
        pytest.skip("Alpha does not tell which call a thread has just left")
    target = ctl.waiting(program("half_done"), call)
    if engine == "stack":
        for _ in range(2):
            assert len(ctl.json("stack", "-p", target.pid).all("thread")) == 2
    else:
        ctl.json("watch", "watched", "--engine", engine, "--duration", "0.01", "-p", target.pid)
    target.go()
    target.read_until("moved")
    target.go()
    target.finish().succeeded()


def test_a_stop_does_not_shorten_a_read_of_random_bytes(ctl, program, on_host):
    target = ctl.waiting(program("half_done"), "random")
    for _ in range(10):
        ctl.json("stack", "-p", target.pid)
    target.go()
    target.finish().succeeded()


def test_ignored_signals_neither_hasten_nor_put_off_a_sockets_timeout(ctl, program, on_host):
    outcome = ctl.json("watch", "watched", "--engine", "ptrace", "--", program("timed_out"))
    assert outcome.counts == (1, 0, 0)


@pytest.mark.parametrize(
    "words",
    [
        ["watch", "watched", "--engine", "ptrace"],
        ["watch", "watched", "--engine", "pages"],
        ["watch", "watched", "--forks"],
        ["break", "tick", "--engine", "ptrace"],
    ],
    ids=" ".join,
)
@pytest.mark.parametrize("flags", ["address", "address -static-libasan", "leak"])
def test_leak_sanitizer_can_do_its_check(ctl, program, on_x86_host, words, flags):
    sanitized = program("sanitized", *f"-fsanitize={flags}".split())
    clean = ctl.json(*words, "--", sanitized)
    assert clean.counts == (2, 0, 0) and "all of the output" in clean.messages
    assert "LeakSanitizer" in notices(clean)

    leaky = ctl.run(*words, "--", sanitized, "leak")
    assert "detected memory leaks" in leaky.messages
    assert leaky.status == subprocess.run([sanitized, "leak"], capture_output=True).returncode


@pytest.mark.parametrize(
    "words", [["stack"], ["watch", "watched", "--engine", "ptrace"]], ids=" ".join
)
def test_an_exec_during_the_attach_goes_on(ctl, program, on_host, words):
    target = ctl.spawn(program("exec_at_attach", "-D_GNU_SOURCE"))
    target.read_until("ready")
    assert ctl.run(*words, "-p", target.pid).status in (0, 1)
    assert target.finish().succeeded().output.endswith("done\n")


def test_a_followed_child_can_ask_for_another_tracer(ctl, program, on_host):
    words = ["watch", "watched", "--forks", "--engine", "ptrace"]
    outcome = ctl.json(*words, "--", program("launcher"), "traced")
    assert outcome.counts == (2, 0, 0) and "tracer of its own" in notices(outcome)


@pytest.mark.parametrize("daemon", ["private", "shared"])
def test_a_followed_child_gains_the_user_of_a_set_uid_program(service, public, daemon):
    set_uid = public("launcher", "set_uid")
    service.sh(f"chown {ALICE} {set_uid} && chmod 4755 {set_uid}")
    if f"user {ALICE}" not in service.run(set_uid, user=OUTSIDER).output:
        pytest.skip("set-uid files have no effect here")
    ours = service.ctl() if daemon == "shared" else [service.ctl()[0], "--json"]
    words = ["env", "WORD=kept", *ours, "watch", "watched", "--forks"]
    user = ALICE + 1 if daemon == "shared" else OUTSIDER
    outcome = service.run(*words, "--", public("launcher"), set_uid, user=user).succeeded()
    assert f"user {ALICE}, kept" in outcome.messages
    assert outcome.counts == (2, 0, 0) and "set-uid" in notices(outcome)


def test_a_new_thread_of_a_process_that_is_not_dumpable_is_watched(service, public):
    words = [service.ctl()[0], "--json", "watch", "watched", "--", public("hiding")]
    outcome = service.run(*words, user=OUTSIDER).succeeded()
    assert outcome.story == ["armed", "1", "2", "3"] and not outcome.all("notice")


def test_a_child_of_a_process_that_is_not_dumpable_keeps_no_breakpoint(service, public):
    words = ["break", *["main"] * 4, "write_once"]
    argv = [service.ctl()[0], "--json", *words, "--", public("hiding")]
    assert "not dumpable" in service.run(*argv, user=OUTSIDER).succeeded().output


def test_an_action_for_sigtrap_that_is_set_between_breakpoints_lasts(ctl, program):
    words = ["break", "--engine", "ptrace", *["main"] * 4, "tick"]
    outcome = ctl.json(*words, "--", program("late_traps"))
    assert sum(hit["watch"] == "tick" for hit in outcome.hits) == 3


@pytest.mark.parametrize("action", ["caught", "ignored"])
def test_one_threads_breakpoint_leaves_another_its_sigtrap(ctl, program, action):
    words = ["break", "--engine", "ptrace", "--summary", *["main"] * 4, "tick"]
    ctl.json(*words, "--", program("rival_traps"), action)


def test_a_watch_that_ends_during_a_vfork_leaves_no_slot_behind(
    ctl, program, compile_program, on_x86_host
):
    target = ctl.waiting(program("vforking"))
    words = [ctl.program, "watch", "watched", "--json", "-p", target.pid]
    watcher = ctl.spawn(compile_program("harm/without_perf.c"), *words)
    watcher.await_event("armed")
    target.go()
    target.read_until("in the child")
    watcher.signal(signal.SIGINT)
    watcher.finish().succeeded()
    target.go()
    target.finish().succeeded()


def test_each_thread_keeps_a_sigcont_that_it_has_raised(ctl, program):
    words = ["watch", "watched", "--engine", "ptrace", "--summary"]
    assert ctl.json(*words, "--", program("raised_sigcont")).counts == (150, 0, 0)


@pytest.mark.parametrize("name", ["watched", "now.tv_nsec"])
def test_a_stepped_thread_gets_through_the_vdso(ctl, program, on_host, name):
    """Its steps take turns with those of so many threads that a timer tick always intervenes."""
    words = ["watch", name, "--engine", "step", "--at", "ready", "-n", 3]
    assert ctl.json(*words, "--", program("clock_reader", "-Wl,-z,now")).counts == (3, 0, 0)
