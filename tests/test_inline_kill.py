"""A patched program runs on, with the right data, after SIGKILL of any of our processes."""

import contextlib
import itertools
import os
import random
import select
import signal
import time
from pathlib import Path

import pytest

from support.ctl import Ctl
from support.service import ALICE

pytestmark = pytest.mark.usefixtures("on_x86_host", "with_perf")

PROCESSES = ("client", "broker", "worker")
VICTIMS = [names for size in (1, 2, 3) for names in itertools.combinations(PROCESSES, size)]
VICTIMS += [PROCESSES] * 2


def family(pid):
    """The process and its descendants, oldest first."""
    children = []
    for thread in os.listdir(f"/proc/{pid}/task"):
        # The threads that load BPF programs come and go.
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            children.append(Path(f"/proc/{pid}/task/{thread}/children").read_text())
    return [pid, *(each for child in "".join(children).split() for each in family(int(child)))]


def kill_once(runner, prefix, debugdctl, program, seed):
    chance = random.Random(seed)
    victims = VICTIMS[seed % len(VICTIMS)]
    target = runner.spawn(*prefix, program, str(chance.choice([1, 1, 2, 3])))
    target.read_until("ready")
    words = chance.choice([["--if", "new < 0"], ["--summary"]])
    words += ["--engine", "inline", "--json", "-p", str(target.pid)]
    watcher = runner.spawn(*prefix, debugdctl, "watch", "page.counter", *words)
    watcher.await_event("armed")
    ours = dict(zip(PROCESSES, map(os.pidfd_open, family(watcher.pid)), strict=True))
    # After each fork the engine shares the page again. The kill comes anywhere in such a cycle.
    cycle = 0.03
    for _ in range(chance.randrange(3)):
        start = time.monotonic()
        target.read_until("forking")
        cycle = time.monotonic() - start
    time.sleep(chance.uniform(0, cycle))  # the random moment
    for name in chance.sample(victims, len(victims)):
        with contextlib.suppress(ProcessLookupError):
            signal.pidfd_send_signal(ours[name], signal.SIGKILL)
    for pidfd in ours.values():
        select.select([pidfd], [], [])
        os.close(pidfd)
    target.process.stdin.close()
    ending = os.waitid(os.P_PID, target.pid, os.WEXITED | os.WSTOPPED | os.WNOWAIT)
    assert ending.si_code != os.CLD_STOPPED, (seed, victims)
    outcome = target.finish()
    assert outcome.status == 0, (seed, victims, outcome.messages)


@pytest.mark.parametrize(
    "seeds",
    [range(18), pytest.param(range(500), marks=[pytest.mark.slow, pytest.mark.timeout(1800)])],
    ids=["short", "long"],
)
@pytest.mark.parametrize("user", ["self", "another"])
def test_the_program_outlives_sigkill(request, machine, compile_program, user, seeds):
    """Root's watch is on top of the bpf engine, and another user's on top of ptrace."""
    program, debugdctl = compile_program("inline/survivor.c"), machine.program("debugdctl")
    prefix = []
    if user == "another":
        service = request.getfixturevalue("service")
        service.sh(f'cp "$1" {service.folder}', program)
        program, debugdctl = (f"{service.folder}/{path.name}" for path in (program, debugdctl))
        prefix = service.as_user(ALICE)
    for seed in seeds:
        with contextlib.closing(Ctl(machine)) as runner:
            kill_once(runner, prefix, debugdctl, program, seed)
