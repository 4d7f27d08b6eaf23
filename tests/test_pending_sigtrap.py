"""A SIGTRAP that the program has blocked stays pending, and handled, through traps and steps."""

import pytest

WAYS_TO_TRAP = {
    "step": ["watch", "watched", "--engine", "step"],
    "pages": ["watch", "*shared", "--engine", "pages"],
    "breakpoint": ["break", "--engine", "ptrace", *["main"] * 4, "tick"],
    "registers": ["watch", "watched"],
}


@pytest.mark.parametrize("whom", ["thread", "process"])
@pytest.mark.parametrize("way", WAYS_TO_TRAP)
def test_it_comes_once_and_unchanged(ctl, compile_program, on_x86_host, way, whom):
    target = ctl.waiting(compile_program("tracing/pending_trap.c", "-Wl,-z,now"), whom)
    inside = [compile_program("harm/without_perf.c")] if way == "registers" else []
    watcher = ctl.spawn(*inside, ctl.program, *WAYS_TO_TRAP[way], "--json", "-p", target.pid)
    for _ in range(1 + WAYS_TO_TRAP[way].count("main")):
        watcher.await_event("armed")
    target.go()
    target.finish().succeeded()
    assert watcher.finish().succeeded().counts == (2, 0, 0)


def test_a_handler_that_was_set_under_a_seccomp_filter_lasts(ctl, compile_program, on_x86_host):
    """The command inherits the filter that forbids perf, which the daemon cannot suspend."""
    words = [compile_program("harm/without_perf.c"), ctl.program, "watch", "watched", "--json"]
    watcher = ctl.spawn(*words, "--", compile_program("tracing/pending_trap.c"), "thread")
    assert watcher.finish().succeeded().counts == (2, 0, 0)


@pytest.mark.parametrize("way", ["breakpoint", "registers"])
def test_ignoring_it_again_discards_no_trap_of_another_thread(
    ctl, compile_program, on_x86_host, way
):
    inside = [compile_program("harm/without_perf.c")] if way == "registers" else []
    words = ["watch", "ticks"] if way == "registers" else WAYS_TO_TRAP[way]
    program = compile_program("tracing/ignored_traps.c")
    watcher = ctl.spawn(*inside, ctl.program, *words, "--json", "--summary", "--", program)
    assert watcher.finish().succeeded().counts == (12000 + words.count("main"), 0, 0)
