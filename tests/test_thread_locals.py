"""Thread-locals: each architecture's layout, copies from dlopen, and other threads' writes."""

import pytest

from support.build import PROGRAMS
from support.ctl import changes, functions

SOURCES = PROGRAMS / "expressions"


@pytest.mark.parametrize(
    "what, offset", [("small", 0), ("aligned.second", 1), ("plugin_own[2]", 2)]
)
def test_layout(ctl, compile_program, what, offset):
    library = compile_program(SOURCES / "plugin.c", "-shared", "-fPIC")
    program = compile_program(SOURCES / "thread_locals.c", library)
    # The C library also writes each new thread's copy, with its first value.
    hits = ctl.json("watch", what, "--if", "new >= 10", "--", program).succeeded().hits
    assert [hit["new"] for hit in hits] == [str(10 + offset), str(20 + offset)]
    assert hits[0]["tid"] != hits[1]["tid"]


LATER_VALUES = [*map(str, range(10, 29)), "99"]


@pytest.fixture(params=["global-dynamic", "initial-exec"])
def late_locals(request, compile_program):
    flags = "-shared", "-fPIC", f"-ftls-model={request.param}"
    return compile_program("late_locals.c"), compile_program("late_locals_plugin.c", *flags)


@pytest.mark.parametrize("engine", ["auto", "ptrace"])
def test_each_threads_copy_in_a_library_from_dlopen(ctl, late_locals, engine):
    words = "plugin_own", "--if", "new != 7", "--engine", engine
    outcome = ctl.json("watch", *words, "--", *late_locals)
    assert outcome.story[-24:] == ["armed", "2", "1", *LATER_VALUES, "pending"]
    assert len({hit["tid"] for hit in outcome.hits}) == 20
    assert outcome.all("notice") == []


def test_descriptors_with_no_static_storage_to_spare(
    ctl, compile_program, on_x86_host, monkeypatch
):
    monkeypatch.setenv("GLIBC_TUNABLES", "glibc.rtld.optional_static_tls=0")
    library = compile_program("late_locals_plugin.c", "-shared", "-fPIC", "-mtls-dialect=gnu2")
    hits = ctl.json("watch", "plugin_own", "--", compile_program("late_locals.c"), library).hits
    assert [hit["new"] for hit in hits] == ["2", "1", *LATER_VALUES]


def test_attaching_finds_the_copies_that_exist(ctl, late_locals):
    target = ctl.waiting(*late_locals)
    watcher = ctl.start("watch", "--json", "plugin_own", "--if", "new != 7", "-p", target.pid)
    assert watcher.await_event("armed")["thread_local"]
    target.go()
    hits = watcher.finish().succeeded().hits
    assert [hit["new"] for hit in hits] == LATER_VALUES
    assert [hit["old"] for hit in hits] == ["1", *["7"] * 18, "2"]


def test_a_pointer_in_a_library_from_dlopen_is_read_after_relocation(ctl, late_locals):
    hits = ctl.json("watch", "*plugin_pointer", "--", *late_locals).hits
    assert [hit["new"] for hit in hits] == ["2", "1", *LATER_VALUES]


def test_stacks_stay_whole_once_the_storage_is_left_out_of_hits(ctl, compile_program):
    watcher = ctl.start("watch", "--json", "counter", "--", compile_program("large_locals.c"))
    first = watcher.await_event("hit")
    watcher.go()
    second = watcher.await_event("hit")
    assert (second["stack"], second["stack_complete"]) == (first["stack"], True)


@pytest.fixture(params=["auto", "ptrace"])
def watch_copies(request, ctl, compile_program, on_x86_host):
    program = compile_program("harm/foreign_copy.c")
    words = ["watch", "own", "--engine", request.param]
    return lambda threads, *more: ctl.json(*words, *more, "--", program, threads)


def hits_in(function, outcome):
    return [hit for hit in outcome.hits if functions(hit)[0] == function]


@pytest.mark.parametrize("threads", [2, 4])
def test_a_write_to_another_threads_copy_is_a_hit(watch_copies, threads):
    outcome = watch_copies(threads)
    assert changes(hits_in("write_foreign", outcome)) == [("1", "100")] * threads
    own = hits_in("add_one", outcome)
    assert sorted(changes(own)) == [("0", "1")] * threads + [("100", "101")] * threads
    assert not any(hit["uncertain"] for hit in own)
    notices = [each["message"] for each in outcome.all("notice")]
    assert len(notices) == threads and all("touches the copy" in each for each in notices)


@pytest.mark.parametrize("threads", [5, 12])
def test_with_more_copies_than_slots_no_stale_value_is_certain(watch_copies, threads):
    outcome = watch_copies(threads)
    last = [hit for hit in hits_in("add_one", outcome) if hit["new"] == "101"]
    assert len(last) == threads and outcome.counts[2] == 0
    assert {hit["old"] for hit in last if not hit["uncertain"]} == {"100"}
    assert sum("more copies than" in each["message"] for each in outcome.all("notice")) == 1


def test_a_watch_for_reads_keeps_its_view_of_the_kernel(watch_copies):
    notices = [each["message"] for each in watch_copies(4, "--access", "any").all("notice")]
    assert not [each for each in notices if "no slot is spare" in each]


@pytest.mark.parametrize("engine", ["auto", "ptrace"])
def test_copies_leave_another_watch_its_slot(ctl, compile_program, on_x86_host, engine):
    target = ctl.waiting(compile_program("harm/foreign_copy.c"), 4)
    watcher = ctl.start(
        "watch", "--json", "own", "foreign_writes", "--engine", engine, "-p", target.pid
    )
    watcher.await_event("armed")
    watcher.await_event("armed")
    target.go()
    outcome = watcher.finish().succeeded()
    assert len(hits_in("add_one", outcome)) == 8
    assert len([hit for hit in outcome.hits if hit["watch"] == "foreign_writes"]) == 4
    assert outcome.counts[2] == 0
