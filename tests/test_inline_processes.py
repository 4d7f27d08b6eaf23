"""The inline engine with exceptions, forks, moved mappings and other users."""

import re

import pytest

from support.service import ALICE

pytestmark = pytest.mark.usefixtures("on_x86_host")

SOURCE = "inline/debuggee.c"
ROUNDS = 8


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_exceptions_from_signal_handlers(ctl, compile_program, compiler):
    program = compile_program("inline/throws.cc", "-fnon-call-exceptions", compiler=compiler)
    outcome = ctl.json("watch", "counter", "--engine", "inline", "--summary", "--", program)
    assert outcome.counts == (int(outcome.messages.split()[-1]), 0, 0)


def test_forks_are_followed_and_patched(ctl, compile_program):
    words = ["--engine", "inline", "--forks", "--if", "new == goal"]
    outcome = ctl.json("watch", "counter", *words, "--", compile_program(SOURCE), "forks")
    made = sum(map(int, re.findall(r"made (\d+)", outcome.messages)))
    assert outcome.counts == (6, made - 6, 0) and len({hit["pid"] for hit in outcome.hits}) == 3


@pytest.mark.parametrize("scene", ["remap", "addresses"])
def test_the_programs_mappings_are_as_if_unwatched(ctl, compile_program, scene):
    words = ["--engine", "inline", "--summary", "--", compile_program(SOURCE), scene]
    assert "made" in ctl.json("watch", "counter", *words).messages


def test_a_user_of_the_system_daemon(service, compile_program):
    service.sh(f'cp "$1" {service.folder}', compile_program(SOURCE))
    words = ["watch", "counter", "--engine", "inline", "--if", "new == goal"]
    argv = service.ctl(*words, "--", f"{service.folder}/debuggee", "goals")
    outcome = service.run(*argv, user=ALICE).succeeded()
    assert outcome.counts == (ROUNDS, int(outcome.messages.split()[-1]) - ROUNDS, 0)


def test_where_perf_is_forbidden(ctl, compile_program):
    target = ctl.waiting(compile_program(SOURCE), "goals")
    words = ["watch", "counter", "--engine", "inline", "--if", "new == goal", "-p", target.pid]
    watcher = ctl.spawn(compile_program("harm/without_perf.c"), ctl.program, "--json", *words)
    watcher.await_event("armed")
    target.go()
    made = int(target.finish().succeeded().output.split()[-1])
    assert watcher.finish().succeeded().counts == (ROUNDS, made - ROUNDS, 0)


@pytest.mark.parametrize("attempt", range(12))
def test_no_store_is_lost_or_invented_while_patches_change(ctl, compile_program, attempt):
    """A trap cannot read a page that is just being swapped. Its condition then lets it through."""
    words = ["--engine", "inline", "--if", "new < 0", "--", compile_program("inline/new_stores.c")]
    outcome = ctl.json("watch", "counter", *words)
    unread = sum(hit["new"] is None for hit in outcome.hits)
    assert outcome.counts == (unread, int(outcome.messages.split()[-1]) - unread, 0)
