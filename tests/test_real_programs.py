"""Watches Debian's own programs, and compares the counts with perf's and the stacks with gdb's."""

import json
import os
import re
import signal
import subprocess

import pytest

from support.ctl import functions


@pytest.fixture(autouse=True)
def with_perf(machine):
    if not machine.is_host or machine.arch != "x86_64" or os.geteuid():
        pytest.skip("perf's count needs root on an x86-64 host")


def compare_with_perf(ctl, tmp_path, pid, what, access, work):
    watcher = ctl.start("watch", what, "-a", access, "--json", "--summary", "-p", pid)
    armed = watcher.await_event("armed")
    for name in "order", "done":
        os.mkfifo(tmp_path / name)
    event = f"mem:{armed['address']}/{armed['size']}:{'w' if access == 'write' else 'rw'}u"
    control = f"fifo:{tmp_path}/order,{tmp_path}/done"
    perf = ctl.spawn(
        "perf",
        "stat",
        "-x,",
        "--no-inherit",
        "-e",
        event,
        "-p",
        pid,
        "-D",
        -1,
        "--control",
        control,
    )
    with open(tmp_path / "order", "w") as order, open(tmp_path / "done") as done:
        print("enable", file=order, flush=True)
        done.readline()
        work()
        for tool in watcher, perf:
            tool.signal(signal.SIGINT)
        counted = int(re.search(r"^(\d+),", perf.finish().messages, re.MULTILINE)[1])
    outcome = watcher.finish().succeeded()
    assert outcome.counts == (counted, 0, 0)
    return outcome


def test_bash(ctl, tmp_path):
    script = "echo ready; read; for i in {1..300}; do (exit 3); done; echo over; read"
    bash = ctl.spawn("bash", "-c", script)
    bash.read_until("ready")
    ctl.await_status(bash.pid, "State", "S")

    def work():
        bash.go()
        bash.read_until("over")
        ctl.await_status(bash.pid, "State", "S")

    outcome = compare_with_perf(ctl, tmp_path, bash.pid, "last_command_exit_value", "write", work)
    assert outcome.counts[0] >= 300
    assert "main" in [frame["function"] for frame in outcome.all("site")[0]["stack"]]


def test_redis_under_load(ctl, tmp_path_factory):
    folder = tmp_path_factory.mktemp("redis")
    redis = ctl.spawn("redis-server", "--port", 0, "--save", "", "--unixsocket", folder / "socket")
    redis.read_until("eady to accept")
    # It runs timers, so both tools start and end while it is stopped.
    redis.signal(signal.SIGSTOP)
    ctl.await_status(redis.pid, "State", "T")

    def work():
        redis.signal(signal.SIGCONT)
        load = ["redis-benchmark", "-s", folder / "socket", "-n", "20000", "-q", "-t", "incr"]
        subprocess.run(load, check=True, capture_output=True)
        redis.signal(signal.SIGSTOP)
        ctl.await_status(redis.pid, "State", "T")

    outcome = compare_with_perf(ctl, folder, redis.pid, "getMonotonicUs", "any", work)
    assert outcome.counts[0] >= 20000
    assert "processCommand" in [frame["function"] for frame in outcome.all("site")[0]["stack"]]


GDB_FRAMES = """
import json
frames, frame = [], gdb.newest_frame()
while frame:
    if frame.type() != gdb.TAILCALL_FRAME:
        frames.append([hex(frame.pc()), frame.name(), frame.find_sal().line or None])
    frame = frame.older()
print("frames", json.dumps(frames))
"""


@pytest.mark.parametrize(
    "what, writer",
    [
        ("_PyRuntime.interpreters.main->gc.generations[0].count", "_PyObject_GC_Link"),
        ("main_arena.top", "_int_malloc"),
    ],
)
def test_a_member_in_python_and_in_malloc_has_gdbs_stack(ctl, tmp_path, what, writer):
    script = "print('ready', flush=True); input(); x = [[bytes(9999)] for _ in range(9999)]"
    python = ctl.spawn("python3-dbg", "-S", "-c", script)
    python.read_until("ready")
    ctl.await_status(python.pid, "State", "S")
    options = ["--json", "--if", "new > old", "--stop", "-n", 20]
    watcher = ctl.start("watch", what, *options, "-p", python.pid)
    watcher.await_event("armed")
    python.go()
    hit = watcher.finish().succeeded().hits[-1]
    assert hit["field"] == what and hit["stack_complete"]
    assert {writer, "sysmalloc"} & set(functions(hit)[:2])

    (tmp_path / "frames.py").write_text(GDB_FRAMES)
    argv = ["gdb", "-nx", "-batch", "-p", str(python.pid), "-x", tmp_path / "frames.py"]
    shown = subprocess.run(argv, capture_output=True, text=True).stdout
    theirs = json.loads(re.search("^frames (.*)", shown, re.MULTILINE)[1])
    # gdb's innermost pc is past the instruction, and it stops at main.
    theirs = [frame for frame in theirs if frame[0] != theirs[0][0]]
    ours = [[f["pc"], f["function"], f["line"]] for f in hit["stack"] if f["pc"] != hit["pc"]]
    assert len(theirs) > 8 and ours[: len(theirs)] == theirs


@pytest.mark.parametrize("count", [30_000, pytest.param(1_000_000, marks=pytest.mark.slow)])
def test_software_and_hardware_steps_agree_through_the_loader_libc_and_sort(ctl, tmp_path, count):
    lines = tmp_path / "lines"
    lines.write_text("".join(f"{number * 7919 % 10007}\n" for number in range(5000)))

    def path(method):
        words = ["step", "-n", count, "--method", method, "--json", "-o", tmp_path / method]
        sort = ["sort", "--parallel=1", "-S", "10M", "-o", "/dev/null", lines]
        ctl.spawn("setarch", "-R", ctl.program, *words, "--", *sort).finish().succeeded()
        with (tmp_path / method).open() as events:
            steps = (event for event in map(json.loads, events) if event["event"] == "step")
            return [step["pc"] if step["method"] == method else None for step in steps]

    by_software = path("software")
    assert len(by_software) == count and all(by_software) and by_software == path("hardware")
