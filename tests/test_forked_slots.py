"""A forked child inherits the slots of the bpf engine, and soon loses them again."""

import os
import re

import pytest

from support.ctl import changes


@pytest.fixture
def watch(ctl, compile_program, on_x86_host):
    if os.geteuid():
        pytest.skip("the bpf engine needs root")
    program = compile_program("harm/forked_slots.c")
    return lambda scene, *options: ctl.json("watch", "counter", *options, "--", program, scene)


@pytest.mark.parametrize("access, count", [("write", 1), ("any", 2)])
def test_the_child_gets_all_its_slots_back(watch, access, count):
    run = watch("child", "--access", access)
    assert changes(run.hits)[-1] == ("0", "1") and run.counts == (count, 0, 0)


def test_each_write_counts_once_while_the_slots_are_replaced(watch):
    run = watch("busy", "--if", "new != old + 1")
    assert run.counts == (0, int(re.search(r"writes=(\d+)", run.messages)[1]), 0)
