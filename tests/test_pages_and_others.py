"""What protected pages would do to others: to waiters for a robust mutex, and to uprobes."""

import os

import pytest


@pytest.mark.parametrize("kind", ["plain", "inherit", "late", "exec"])
@pytest.mark.parametrize(
    "memory, access", [("file", "write"), ("anonymous", "any"), ("unmappable", "any")]
)
def test_a_killed_owner_frees_its_mutex(
    ctl, compile_program, on_host, tmp_path, memory, kind, access
):
    program = compile_program("pages/killed_owner.c")
    parent = ctl.spawn(program, tmp_path / "shared" if memory == "file" else memory, kind)
    child = int(parent.read_until("child").split()[1])
    words = ["watch", "shared->data", "--engine", "pages", "--access", access]
    # Either capability lets debugd map another process's anonymous memory.
    as_a_user = ["setpriv", "--bounding-set=-sys_admin,-checkpoint_restore"]
    prefix = as_a_user if memory == "unmappable" and not os.geteuid() else []
    watcher = ctl.spawn(*prefix, ctl.program, *words, "--json", "-p", child)
    watcher.await_event("armed")
    parent.go()
    parent.finish().succeeded()
    written = [hit["new"] for hit in watcher.finish().hits if hit["access"] == "write"]
    assert written == (["1", "2"] if kind in ("late", "exec") else [])


def test_a_robust_list_gets_no_write_that_its_owner_could_not_make(
    ctl, compile_program, on_x86_host, tmp_path
):
    file = tmp_path / "read-only"
    target = ctl.spawn(compile_program("pages/read_only_mutex.c"), file)
    target.read_until("ready")
    before = file.read_bytes()
    watcher = ctl.start("watch", "shared->data", "--engine", "pages", "--json", "-p", target.pid)
    watcher.await_event("armed")
    target.go()
    target.finish()
    watcher.finish()
    assert file.read_bytes() == before


def test_a_uprobe_on_a_faulting_store_fires_once(ctl, compile_program, on_x86_host):
    if os.geteuid():
        pytest.skip("BPF needs root")
    target = ctl.waiting(compile_program("harm/on_demand.c", "-O2", "-fcf-protection=none"))
    slot_takers = ["main", "serve", "_start", "epoll_create1"]
    breaker = ctl.start("break", *slot_takers, "tick", "--json", "-p", target.pid)
    assert [breaker.await_event("armed") for _ in range(5)][-1]["how"] == "uprobe"
    words = ["watch", "watched", "--engine", "pages", "--access", "any"]
    watcher = ctl.start(*words, "--json", "-p", target.pid)
    watcher.await_event("armed")
    target.go()
    target.process.stdin.close()
    target.finish().succeeded()
    assert breaker.finish().counts == (1, 0, 0) and watcher.finish().counts == (2, 0, 0)


@pytest.mark.parametrize("store", ["private", "shared"])
def test_a_uprobe_on_a_stepped_store_fires_once(ctl, compile_program, on_x86_host, store):
    if os.geteuid():
        pytest.skip("BPF needs root")
    program = compile_program("pages/stepped_store.c", "-O2", "-fcf-protection=none")
    target = ctl.waiting(program, store)
    slot_takers = ["main", "_start", "abort", "puts"]
    breaker = ctl.start("break", *slot_takers, "tick", "--json", "-p", target.pid)
    assert [breaker.await_event("armed") for _ in range(5)][-1]["how"] == "uprobe"
    watcher = ctl.start("watch", "*place", "--engine", "pages", "--json", "-p", target.pid)
    watcher.await_event("armed")
    target.go()
    target.finish().succeeded()
    assert breaker.finish().counts == (6, 0, 0) and watcher.finish().counts == (5, 0, 0)
