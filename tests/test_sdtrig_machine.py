"""Watches on a whole RISC-V machine and its kernel, and how all watches share the triggers."""

import signal

import pytest

from support.ctl import changes, functions
from support.machine import address_of, shell
from support.service import ALICE

pytestmark = pytest.mark.usefixtures("with_sdtrig")
SECOND_HART = "/sys/devices/system/cpu/cpu1/online"
SET_NAME = "busybox hostname name"


@pytest.fixture
def program(compile_program):
    return compile_program("cases/migrating.c", "-no-pie")


@pytest.fixture
def scenes(compile_program):
    return compile_program("sdtrig/scenes.c", "-no-pie")


@pytest.fixture
def during(ctl, machine):
    """Watches the whole machine while a script runs."""

    def run(script, *words):
        watcher = ctl.start(*words, "--json")
        assert watcher.await_event("armed")["engine"] == "sdtrig"
        shell(machine, script)
        watcher.signal(signal.SIGINT)
        return watcher.finish().succeeded()

    yield run
    assert "Call Trace" not in shell(machine, "dmesg")


def test_a_user_address_is_watched_in_every_process(ctl, machine, program, two_cpus):
    early = ctl.waiting(program, 4)
    turns = address_of(machine, program, "turns")
    watcher = ctl.start("watch", f"{turns}/8", "--json", "--if", "new != 2")
    watcher.await_event("armed")
    early.go()
    early.process.stdin.close()
    early.finish().succeeded()
    late = ctl.waiting(program, 1)
    late.go()
    watcher.read_until(f'"pid":{late.pid},')
    watcher.signal(signal.SIGINT)
    outcome = watcher.finish().succeeded()
    assert changes(outcome.hits) == [("0", "1"), ("2", "3"), ("3", "4"), ("0", "1")]
    assert [hit["pid"] for hit in outcome.hits] == [early.pid] * 3 + [late.pid]
    assert [hit["cpu"] for hit in outcome.hits] == [0, 0, 1, 0] and outcome.counts == (4, 1, 0)
    assert functions(outcome.hits[-1])[:2] == ["take_turn", "main"]
    assert not any(hit["uncertain"] for hit in outcome.hits)


def test_a_user_address_takes_a_breakpoint(during, machine, program, two_cpus):
    outcome = during(f"{program} 3", "break", address_of(machine, program, "take_turn"))
    assert [hit["cpu"] for hit in outcome.hits] == [0, 1, 0]


@pytest.mark.parametrize("way", ["sequence", "exits"])
def test_sequences_in_user_code_get_through(during, machine, scenes, way):
    counter = address_of(machine, scenes, "counter")
    outcome = during(f"{scenes} {way} 2 50", "watch", f"{counter}/8", "--stack", 1)
    assert changes(outcome.hits) == [(str(n), str(n + 1)) for n in range(100)]
    assert not any(hit["uncertain"] for hit in outcome.hits)


@pytest.mark.parametrize("access", ["write", "any"])
def test_a_contended_mutex_gets_through(during, machine, scenes, access):
    lock = address_of(machine, scenes, "lock")
    outcome = during(f"{scenes} float 4 25", "watch", f"{lock}/4", "-a", access, "--stack", 0)
    steps = changes(outcome.hits)
    assert sum(old == "0" != new for old, new in steps) == 100
    assert [old for old, _ in steps[1:]] == [new for _, new in steps[:-1]]


def test_a_sequence_that_cannot_be_run_ends_the_watch(ctl, machine, scenes):
    watcher = ctl.start("watch", address_of(machine, scenes, "counter") + "/8", "--json")
    watcher.await_event("armed")
    shell(machine, f"{scenes} unusual 1 10")
    assert "cannot run" in watcher.finish().all("state")[0]["reason"]


def test_a_kernel_variable_is_watched_by_name(during):
    script = "for n in 10 20 60; do echo $n >/proc/sys/vm/swappiness; done"
    outcome = during(script, "watch", "vm_swappiness/4", "--if", "new != 20")
    assert changes(outcome.hits) == [("60", "10"), ("20", "60")] and outcome.counts == (2, 1, 0)
    stack = functions(outcome.hits[0])
    assert "proc" in stack[0] and stack.index("vfs_write") < stack.index("do_trap_ecall_u")
    assert outcome.hits[0]["thread"] == "sh" and outcome.hits[0]["insn"].startswith(("sw", "c.sw"))


def test_a_kernel_function_is_found_by_name(during):
    outcome = during(f"{SET_NAME}; {SET_NAME}", "break", "__riscv_sys_sethostname")
    assert [functions(hit)[:2] for hit in outcome.hits] == [
        ["__riscv_sys_sethostname", "do_trap_ecall_u"]
    ] * 2


def test_the_kernels_lock_word_gets_through(during, two_cpus):
    loop = f"for n in $(seq 10); do {SET_NAME}; done"
    script = f"taskset 1 sh -c '{loop}' & taskset 2 sh -c '{loop}'; wait"
    outcome = during(script, "watch", "uts_sem/8")
    steps = changes(outcome.hits)
    assert [old for old, _ in steps[1:]] == [new for _, new in steps[:-1]]
    assert sum(int(old) % 2 < int(new) % 2 for old, new in steps) == 20  # the writer's bit
    assert any(hit["insn"].startswith("sc.") for hit in outcome.hits) and outcome.counts[2] == 0


def test_an_interrupt_handlers_write_is_seen(ctl):
    """Ticks that interrupt debugd itself are filtered, and an idle hart catches up outside any."""
    outcome = ctl.json("watch", "jiffies", "-n", 20)
    hits, (_, filtered, lost) = outcome.hits, outcome.counts
    values = [int(hit[key]) for hit in hits for key in ("old", "new")]
    assert values == sorted(values) and values[0] < values[-1]
    gaps = sum(before["new"] != after["old"] for before, after in zip(hits, hits[1:]))
    assert gaps <= filtered and not lost
    assert all({"do_irq", "do_idle"} & set(functions(hit)) for hit in hits)
    assert any("do_irq" in functions(hit) for hit in hits)


@pytest.mark.parametrize(
    "words",
    [
        "watch tasklist_lock/4 -a any",
        pytest.param("watch __per_cpu_offset -a read", marks=pytest.mark.slow),
        pytest.param("break _raw_spin_lock", marks=pytest.mark.slow),
        pytest.param("break do_trap_break", marks=pytest.mark.slow),
        "break memset",
        pytest.param("break copy_from_kernel_nofault", marks=pytest.mark.slow),
    ],
)
def test_the_machine_runs_on_with_a_trigger_on_its_busiest_parts(during, ctl, program, words):
    """The module uses some of these itself, and more so for the other watch."""
    script = f"debugdctl watch turns --summary -- {program} 5 2>&1 | grep -w 5"
    _, filtered, lost = during(script, *words.split(), "--if", "tid < 0").counts
    assert filtered and not lost


@pytest.mark.parametrize(
    "words",
    [
        "break handle_exception",
        "break ret_from_exception",
        "watch excp_vect_table+24 -a read",
        "watch init_task",
        "break debugd_sdtrig:supervisor_on_trap",
        "watch debugd_sdtrig:harts",
    ],
)
def test_what_would_recurse_is_refused(ctl, words):
    refused = ctl.run(*words.split())
    assert refused.status == 1 and "to handle a trap" in refused.messages


def test_a_device_or_a_stack_is_refused(ctl):
    refused = ctl.run("watch", "0xff20000000000000/8")  # the start of the vmalloc area
    assert refused.status == 1 and "may be a device" in refused.messages


def test_a_watch_on_a_threads_state_ends_before_that_thread_runs(service):
    target = service.puppet()
    finder = service.watch("__riscv_sys_sethostname", "-n", 1, command="break")
    target.do("hostname name")
    (hit,) = finder.finish().hits
    watcher = service.watch(hit["registers"]["tp"] + "/8", "-a", "any", "--if", "tid < 0")
    target.do("write 1")
    assert "a thread's state" in watcher.finish().all("state")[0]["reason"]
    assert target.end() == 0


def test_a_hart_that_comes_online_watches_the_kernel(during, two_cpus):
    script = f"echo 0 >{SECOND_HART}; echo 1 >{SECOND_HART}; taskset 2 {SET_NAME}"
    outcome = during(script, "break", "__riscv_sys_sethostname")
    assert [hit["cpu"] for hit in outcome.hits] == [1]


def test_all_kinds_of_watch_run_together_while_there_are_triggers(service):
    target = service.puppet(ALICE)
    kernel = service.watch("__riscv_sys_sethostname", command="break")
    everywhere = service.watch(f"{target.address}/8")
    odd = service.watch("watched", "--if", "new % 2", "-p", target.pid, user=ALICE)
    reads = service.watch("watched", "-a", "read", "-p", target.pid)
    traced = service.watch("watched", "--engine", "ptrace", "-p", target.pid, user=ALICE)
    refused = service.run(*service.ctl("watch", "spare[0][0]", "-p", target.pid))
    assert refused.status == 1 and "debugdctl slots" in refused.messages

    slots = service.run(*service.ctl("slots")).succeeded()
    assert {(hart["triggers"], hart["taken"]) for hart in slots.all("hart")} <= {(2, 1), (2, 2)}
    assert len(slots.all("hart")) == int(service.sh("nproc"))
    assert sorted(len(slot["watches"]) for slot in slots.all("slot")) == [1, 1, 1, 2]

    target.do("write 4")
    service.sh(SET_NAME)
    assert target.end() == 0
    for watcher in kernel, everywhere:
        watcher.signal(signal.SIGINT)
    counts = [each.finish().counts for each in (kernel, everywhere, odd, reads, traced)]
    assert counts == [(1, 0, 0), (4, 0, 0), (2, 2, 0), (4, 0, 0), (4, 0, 0)]


def test_a_process_that_holds_every_trigger_keeps_out_the_whole_machine(service):
    target = service.puppet()
    watcher = service.watch("watched", "spare[0][0]", "-p", target.pid)
    watcher.await_event("armed")
    refused = service.run(*service.ctl("watch", "jiffies"))
    assert refused.status == 1 and "too few left" in refused.messages
    assert target.end() == 0 and watcher.finish().counts == (0, 0, 0)
    assert len(service.run(*service.ctl("watch", "jiffies", "-n", 1)).succeeded().hits) == 1
