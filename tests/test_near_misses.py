"""A slot can trap on an instruction that does not access its bytes. That is no certain hit."""

import os
import subprocess

import pytest

from support.ctl import changes, functions


@pytest.fixture(params=["bpf", "ptrace"])
def watch(request, ctl, compile_program, on_x86_host):
    if request.param == "bpf" and os.geteuid():
        pytest.skip("the bpf engine needs root")
    program = compile_program("harm/near_misses.c")

    def run(scene, *options):
        if subprocess.run([program, scene]).returncode:
            pytest.skip("this CPU lacks the instruction")
        words = ["watch", "line.watched", "--engine", request.param, "--at", "ready", *options]
        return ctl.json(*words, "--", program, scene)

    return run


def test_flushing_the_cache_line_is_no_access(watch):
    hits = watch("flush", "--access", "any").hits
    assert [functions(hit)[0] for hit in hits] == ["really_write"]


def test_a_masked_load_is_no_certain_read(watch):
    *loads, last = watch("load", "--access", "any").hits
    assert all(hit["uncertain"] for hit in loads) and not last["uncertain"]


def test_a_masked_store_that_changes_nothing_is_only_counted(watch):
    run = watch("store")
    assert changes(run.hits) == [("7", "8")] and run.counts[1] >= 1


def test_a_byte_mask_that_leaves_the_bytes_out_is_no_hit(watch):
    assert changes(watch("bytes").hits) == [("7", "8")]
