"""Page protection under shared address spaces, resource limits and racing system calls."""

import os
import shutil
import signal

import pytest

from support.ctl import changes

PAGES = ["--engine", "pages", "--at", "ready"]
THREE_STEPS = [("0", "1"), ("1", "2"), ("2", "3")]
WRITING_CHILDREN = ["vfork", "vfork_and_exec", "clone", "clone_with_handlers", "grandchild"]
SHARING_SCENES = [*WRITING_CHILDREN, "posix_spawn", "system"]


@pytest.fixture
def program(compile_program):
    return lambda name: compile_program(f"pages/{name}.c")


def writes_to(outcome, field):
    return [hit for hit in outcome.hits if (hit["field"], hit["access"]) == (field, "write")]


@pytest.mark.parametrize("words", [[], ["--forks"], ["--forks", "--access", "any"]], ids=" ".join)
@pytest.mark.parametrize("threads", ["single", "threaded"])
@pytest.mark.parametrize("scene", SHARING_SCENES)
def test_a_child_in_the_same_memory_makes_exact_hits(ctl, program, scene, threads, words):
    outcome = ctl.json("watch", "arena", *PAGES, *words, "--", program("sharing"), scene, threads)
    hits = writes_to(outcome, "arena.value")
    assert changes(hits) == THREE_STEPS
    assert not any(hit["syscall"] for hit in hits)
    assert not any(hit["uncertain"] for hit in hits)
    assert (hits[1]["tid"] != hits[0]["tid"]) == (scene in WRITING_CHILDREN)


@pytest.mark.parametrize("forks", [[], ["--forks"]], ids=" ".join)
def test_a_child_from_before_the_attach_is_found(ctl, program, forks):
    target = ctl.waiting(program("sharing"), "earlier_child")
    watcher = ctl.start("watch", "arena", "--engine", "pages", "--json", *forks, "-p", target.pid)
    for _ in range(1 + len(forks)):
        watcher.await_event("armed")
    target.go()
    target.finish().succeeded()
    assert changes(watcher.finish().hits) == THREE_STEPS


def test_exited_main_threads_make_no_stranger_look_like_a_child(ctl, program):
    target, stranger = (ctl.waiting(program("sharing"), "without_main_thread") for _ in range(2))
    for each in target, stranger:
        ctl.await_status(each.pid, "State", "Z")
    watcher = ctl.start("watch", "arena", "--engine", "pages", "--json", "-p", target.pid)
    watcher.await_event("armed")
    statuses = ctl.spawn("sh", "-c", f"cat /proc/{stranger.pid}/task/*/status").finish().output
    assert statuses.count("TracerPid:\t0\n") == 2
    target.go()
    target.finish().succeeded()
    assert changes(watcher.finish().hits) == THREE_STEPS


@pytest.mark.parametrize("forks", [[], ["--forks"]], ids=" ".join)
def test_a_child_outlives_the_watched_parent(ctl, program, forks):
    outcome = ctl.json("watch", "arena", *PAGES, *forks, "--", program("sharing"), "orphan")
    assert "survived" in outcome.messages
    assert changes(outcome.hits) == THREE_STEPS + [("3", "4")] * len(forks)


def test_the_watch_ends_before_a_child_that_refuses_tracing_is_harmed(ctl, program):
    outcome = ctl.json("watch", "arena", *PAGES, "--", program("sharing"), "untraced_clone")
    assert outcome.story[-3:] == ["armed", outcome.hits[0]["new"], "ended"]


def test_a_spawned_set_uid_program_gains_its_privilege(ctl, program, on_host, tmp_path):
    if os.geteuid() or os.statvfs(tmp_path).f_flag & os.ST_NOSUID:
        pytest.skip("it needs root, and a file system that allows set-uid programs")
    copy = shutil.copy(program("sharing"), tmp_path)
    os.chown(copy, 65534, 65534)
    os.chmod(copy, 0o4755)
    # Without these two, root's children are subject to the same rule as any user's.
    powerless = ["setpriv", "--bounding-set=-sys_ptrace,-setuid", "env", f"PROGRAM={copy}"]
    words = ["watch", "arena", "--json", *PAGES, "--", program("sharing"), "set_uid_program"]
    outcome = ctl.spawn(*powerless, ctl.program, *words).finish().succeeded()
    assert changes(outcome.hits) == THREE_STEPS


@pytest.mark.parametrize("forks", [[], ["--forks"]], ids=" ".join)
@pytest.mark.parametrize("scene", [*SHARING_SCENES, "earlier_child"])
def test_children_in_the_same_memory_survive_software_breakpoints(ctl, program, scene, forks):
    target = ctl.waiting(program("sharing"), scene)
    # The others take the hardware slots.
    places = ["ready", "play", "main", "idle", "add_one"]
    watcher = ctl.start("break", *places, "--engine", "ptrace", "--json", *forks, "-p", target.pid)
    for _ in range(1 + (scene == "earlier_child" and len(forks))):
        while (armed := watcher.await_event("armed"))["watch"] != "add_one":
            pass
        assert armed["how"] == "software breakpoint"
    target.go()
    target.finish().succeeded()
    hits = [hit for hit in watcher.finish().hits if hit["watch"] == "add_one"]
    assert len(hits) == (3 if forks or scene in ("posix_spawn", "system") else 2)


def test_ending_the_watch_restores_a_child_in_the_same_memory(ctl, program):
    target = ctl.waiting(program("sharing"), "earlier_child")
    watcher = ctl.start("watch", "arena", "--engine", "pages", "--json", "-p", target.pid)
    watcher.await_event("armed")
    watcher.signal(signal.SIGINT)
    watcher.finish()
    target.go()
    target.finish().succeeded()


@pytest.mark.parametrize(
    "call", ["wait4", "waitid", "poll", "select", "epoll", "recvmsg", "recvfrom"]
)
def test_a_result_replaces_what_another_thread_wrote_during_the_call(ctl, program, machine, call):
    if machine.arch == "i386" and call.startswith("recv"):
        pytest.skip("libc makes it through socketcall, which works on no copies")
    outcome = ctl.json("watch", "arena", *PAGES, "--", program("results"), call)
    assert any(hit["syscall"] for hit in outcome.hits)


@pytest.mark.parametrize(
    "scene",
    [
        "stack_size",
        "lower_data_limit",
        "ignore_traps",
        "pending_fault_signal",
        "proc_mem",
        "process_vm",
        "map_late",
        "deep_stack",
        "/proc/self/maps",
        "/proc/self/smaps",
    ],
)
def test_the_program_notices_nothing_and_its_write_is_a_hit(ctl, program, scene):
    outcome = ctl.json("watch", "*block", *PAGES, "--", program("unnoticed"), scene)
    assert [hit["new"] for hit in writes_to(outcome, "block->values[0]")] == ["1"]


def test_no_stop_signal_is_lost_while_pages_are_opened_and_closed(ctl, program):
    words = ["block->values", *PAGES, "--forks", "--", program("unnoticed"), "job_control"]
    assert changes(ctl.json("watch", *words).hits) == [("0", "1")]


def test_a_program_gets_as_much_memory_as_it_does_unwatched(ctl, program):
    command = [program("unnoticed"), "reach_data_limit"]
    outcome = ctl.json("watch", "*block", *PAGES, "--", *command)
    assert ctl.spawn(*command).finish().succeeded().messages in outcome.messages
    assert [hit["syscall"] for hit in outcome.hits] == ["getcwd", None]


def test_a_watch_needs_only_one_page_of_the_address_space(ctl, program):
    outcome = ctl.json("watch", "*block", *PAGES, "--", program("unnoticed"), "fill_most")
    assert [hit["new"] for hit in outcome.hits] == ["1", "2"]


def test_a_watch_ends_if_the_program_needs_that_page_too(ctl, program):
    outcome = ctl.json("watch", "*block", *PAGES, "--", program("unnoticed"), "fill_all")
    assert outcome.story[-2:] == ["1", "ended"] and "no room" in outcome.all("state")[-1]["reason"]


@pytest.mark.parametrize(
    "scene",
    [
        "plain",
        "raised",
        "lowered",
        "raised_by_child",
        "jump_by_child",
        "call_by_child",
        "maps_read",
        "mapped_there",
    ],
)
def test_the_stack_overflows_where_it_does_unwatched(ctl, program, scene):
    command = [program("overflow"), scene]
    outcome = ctl.json("watch", "*block", *PAGES, "--", *command)
    assert ctl.spawn(*command).finish().succeeded().messages in outcome.messages
    assert [hit["new"] for hit in outcome.hits] == ["1"]


@pytest.mark.parametrize("access", ["write", pytest.param("any", marks=pytest.mark.slow)])
@pytest.mark.parametrize("how", ["untimed", pytest.param("timed", marks=pytest.mark.slow)])
def test_calls_on_copies_keep_their_deadlines_when_the_watch_ends(
    ctl, program, on_host, access, how
):
    target = ctl.waiting(program("deadlines"), how)
    words = ["arena", "--engine", "pages", "--access", access, "--json", "-p", target.pid]
    watcher = ctl.start("watch", *words)
    watcher.await_event("armed")
    target.go()
    target.read_until("half")
    watcher.signal(signal.SIGINT)
    watcher.finish()
    target.finish().succeeded()
