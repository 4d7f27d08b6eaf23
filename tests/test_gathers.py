"""The engines that decode each access, and instructions that have no one address."""

import os
import subprocess

import pytest

from support.ctl import changes

ALL = 0xFFFF
# Indexes from area.watched.
WATCHED, BESIDE, SECOND, LARGE, FAR, FRESH, GUARDED = 0, 1, 2, 3, 1022, 2046, 3070
I386 = ("-m32", "-msse2", "-idirafter", "/usr/include/x86_64-linux-gnu")
LANES = {
    "vpgatherdd": 8,
    "vpgatherqd": 4,
    "vgatherdpd": 4,
    "avx512-gather": 16,
    "avx512-scatter": 16,
}


@pytest.fixture(params=["pages", "step"])
def engine(request):
    return request.param


@pytest.fixture
def watch(ctl, compile_program, on_x86_host, engine):
    def run(insn, mask, *indexes, what=("area.watched",), access="any", flags=()):
        command = [compile_program("harm/gathers.c", *flags), insn, *map(str, (mask, *indexes))]
        if subprocess.run(command).returncode == 77:
            pytest.skip(f"this CPU has no {'AVX-512' if 'avx512' in insn else 'AVX2'}")
        options = ["--engine", engine, "--access", access, "--at", "ready"]
        outcome = ctl.json("watch", *what, *options, "--", *command)
        assert outcome.counts[2] == 0 and not outcome.all("notice")
        return outcome.hits

    return run


def kinds(hits):
    return [(hit["access"], hit["uncertain"]) for hit in hits]


def one_hit(insn):
    return [("write" if "scatter" in insn else "read", False)]


@pytest.mark.parametrize("insn", LANES)
def test_the_last_element_is_a_certain_hit(watch, insn):
    hits = watch(insn, ALL, *[SECOND] * (LANES[insn] - 1), WATCHED)
    assert kinds(hits) == one_hit(insn) and changes(hits) == [("7", "7")]


@pytest.mark.parametrize("insn", LANES)
def test_neighbours_and_what_the_mask_or_the_length_leaves_out_are_no_hit(watch, insn):
    indexes = [-1, WATCHED, *[SECOND] * (LANES[insn] - 2), WATCHED]
    assert not watch(insn, ALL & ~2, *indexes)


def test_an_index_may_be_in_a_register_that_only_avx512_has(watch):
    assert kinds(watch("avx512-zmm17", ALL, *[BESIDE] * 15, WATCHED)) == [("read", False)]


def test_a_32_bit_gather_is_a_certain_hit(watch):
    assert kinds(watch("vpgatherdd", ALL, BESIDE, WATCHED, flags=I386)) == [("read", False)]


def test_a_gather_is_no_write(watch):
    assert not watch("vpgatherdd", ALL, WATCHED, access="write")


@pytest.mark.parametrize("insn", ["vpgatherdd", "avx512-scatter"])
def test_each_watch_has_one_hit_though_a_page_comes_in_half_way(watch, insn):
    what = ["area.watched", "area.second", "area.far[0]", "area.far[1]"]
    hits = watch(insn, ALL, BESIDE, WATCHED, FAR, FRESH, WATCHED, SECOND, FAR, what=what)
    assert sorted(hit["watch"] for hit in hits) == sorted(what[:3])
    assert kinds(hits) == one_hit(insn) * 3


@pytest.mark.parametrize("insn", ["vpgatherdd", "avx512-scatter"])
@pytest.mark.parametrize("indexes", [(BESIDE, WATCHED, GUARDED), (BESIDE, GUARDED, WATCHED)])
def test_the_programs_own_fault_half_way_neither_hides_nor_doubles_a_hit(watch, insn, indexes):
    assert kinds(watch(insn, ALL, *indexes)) == one_hit(insn)


@pytest.mark.parametrize("engine", ["pages"])
def test_a_hit_in_a_large_watch_names_the_element(watch):
    (hit,) = watch("vpgatherdd", ALL, BESIDE, LARGE + 100, what=["area.large"])
    assert hit["field"].endswith("[100]") and not hit["uncertain"]


@pytest.mark.parametrize("index, expected", [(WATCHED, [("write", False)]), (BESIDE, [])])
def test_a_bit_number_in_a_register_is_followed(watch, index, expected):
    assert kinds(watch("bts", 0, index)) == expected


@pytest.fixture
def watch_unknown(ctl, compile_program, machine, engine):
    def run(scene, access):
        flags = I386 if machine.is_host and machine.arch == "x86_64" else ()
        command = [compile_program("harm/unknown_address.c", *flags), scene]
        if subprocess.run(machine.command(command)).returncode == 77:
            pytest.skip("this CPU has no instruction whose address debugd cannot find")
        what = ["area.watched", "area.beside", "area.far"]
        options = ["--engine", engine, "--access", access, "--at", "ready"]
        return ctl.json("watch", *what, *options, "--", *command).hits

    return run


@pytest.mark.parametrize("access", ["read", "write"])
def test_an_unknown_address_is_an_uncertain_hit(watch_unknown, engine, access):
    hits = watch_unknown(access, "any")
    assert {hit["access"] for hit in hits} == {access}
    # A fault gives one byte of the access, and a page that stayed closed was not touched.
    expected = {
        "pages": [("area.beside", True), ("area.watched", False)],
        "step": [("area.beside", True), ("area.far", True), ("area.watched", True)],
    }
    assert sorted((hit["watch"], hit["uncertain"]) for hit in hits) == expected[engine]


@pytest.mark.parametrize("scene, access", [("read", "write"), ("write", "read")])
def test_an_unknown_address_is_no_hit_of_the_other_kind(watch_unknown, scene, access):
    assert not watch_unknown(scene, access)


def test_an_unknown_address_that_changes_the_bytes_is_a_certain_hit(watch_unknown):
    hits = [hit for hit in watch_unknown("change", "write") if not hit["uncertain"]]
    assert [hit["watch"] for hit in hits] == ["area.watched"] and changes(hits) == [("7", "8")]


def test_an_instruction_that_a_uprobe_hides(ctl, compile_program, on_x86_host, engine):
    """The pages engine reads it from the file. To the step engine it is unknown."""
    if os.geteuid():
        pytest.skip("BPF needs root")
    program = compile_program("pages/stepped_store.c", "-O2", "-fcf-protection=none")
    target = ctl.waiting(program, "private")
    breaker = ctl.start(
        "break", "main", "_start", "abort", "puts", "tick", "--json", "-p", target.pid
    )
    assert [breaker.await_event("armed") for _ in range(5)][-1]["how"] == "uprobe"
    words = ["watch", "((int *)place)[1]", "--engine", engine, "--access", "read"]
    watcher = ctl.start(*words, "--json", "-p", target.pid)
    watcher.await_event("armed")
    target.go()
    target.finish().succeeded()
    # Five calls of tick reach the bytes and a sixth does not. Then main reads them.
    expected = {"pages": [False] * 6, "step": [True] * 6 + [False]}
    assert [hit["uncertain"] for hit in watcher.finish().hits] == expected[engine]
