"""The short run of the stress test: one fixed seed for each engine, user and way of starting."""

import contextlib
import os
import zlib

import pytest

from stress.check import Failure
from stress.plan import SETUPS, make_plan, repeat_command
from stress.runner import Runner


@pytest.fixture(scope="module")
def runner(machine):
    if not machine.is_host or machine.arch != "x86_64":
        pytest.skip("it shares memory with its target, and expects x86-64's engines")
    with contextlib.closing(Runner()) as runner:
        yield runner


@pytest.mark.parametrize("setup", SETUPS, ids=str)
def test_seed(runner, setup):
    if setup.needs_root and os.geteuid():
        pytest.skip("this setup needs root")
    plan = make_plan(zlib.crc32(str(setup).encode()) % 10**6, setup, runner.actions)
    if setup.engine == "step":
        # Stepping through a program's start takes seconds. `make stress` has the time for it.
        plan.actions = [name for name in plan.actions if name not in ("spawn", "system")]
    try:
        runner.run(plan)
    except Failure as failure:
        raise Failure(f"{failure}\nrepeat: {repeat_command(plan)}") from None
