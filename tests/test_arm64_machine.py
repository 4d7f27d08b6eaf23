"""Watches on the whole of an arm64 machine. arm64-a72 has no LSE, and has our module loaded; arm64
has LSE, and no module."""

import signal

import pytest

from support.build import ROOT
from support.ctl import changes, functions
from support.service import ALICE

ARMV8_0 = ("-no-pie", "-march=armv8-a", "-mno-outline-atomics")


@pytest.fixture(scope="module", autouse=True)
def arm64(machine):
    if machine.is_host or machine.arch != "aarch64":
        pytest.skip("it needs an emulated arm64 machine: --machine arm64-a72")


@pytest.fixture
def module(machine):
    if not machine.module:
        pytest.skip("it needs our module: --machine arm64-a72")


@pytest.fixture
def kernel_data(machine):
    if machine.name == "arm64-a72" and not machine.module:
        pytest.skip("without LSE, the kernel's data can be watched only with our module")


def shell(ctl, script):
    return ctl.spawn("sh", "-c", script).finish().succeeded().output


def start(ctl, program, *words):
    target = ctl.spawn(program, *words)
    target.address = target.read_until("ready").split()[1]
    return target


def watch(ctl, *words, command="watch"):
    watcher = ctl.start("--json", command, *words)
    watcher.await_event("armed")
    return watcher


def stop(watcher):
    watcher.signal(signal.SIGINT)
    return watcher.finish().succeeded()


def run_to_end(target):
    target.go()
    stores = int(target.read_until("done").split()[1])
    target.go()
    target.finish().succeeded()
    return stores


def hits_of(target, outcome):
    return [hit for hit in outcome.hits if hit["pid"] == target.pid and not hit.get("kernel")]


def counting(count):
    return [(str(n), str(n + 1)) for n in range(count)]


def test_a_kernel_variable_serves_several_clients(ctl, kernel_data):
    shell(ctl, "echo 41 >/proc/sys/vm/swappiness")
    every = watch(ctl, "vm_swappiness/4", "-n", 2)
    chosen = watch(ctl, "vm_swappiness/4", "--if", "new == 43", "-n", 1)
    (slot,) = ctl.json("slots").all("slot")
    assert slot["pid"] == 0 and len(slot["watches"]) == 2
    pid = shell(ctl, "for n in 42 43; do echo $n >/proc/sys/vm/swappiness; done; echo $$")
    hits = every.finish().succeeded().hits
    assert changes(hits) == [("41", "42"), ("42", "43")]
    assert (hits[0]["pid"], hits[0]["thread"]) == (int(pid), "sh")
    assert "proc_dointvec" in functions(hits[0])[0] and "vfs_write" in functions(hits[0])
    assert hits[0]["insn"].startswith("str") and hits[0]["stack_complete"]
    outcome = chosen.finish().succeeded()
    assert changes(outcome.hits) == [("42", "43")] and outcome.counts == (1, 1, 0)


def test_a_kernel_function_reports_each_call_once_with_its_caller(ctl):
    watcher = watch(ctl, "__arm64_sys_sethostname", command="break")
    shell(ctl, "for n in $(seq 20); do busybox hostname h; done")
    outcome = stop(watcher)
    assert outcome.counts == (20, 0, 0)
    for hit in outcome.hits:
        assert functions(hit)[:2] == ["__arm64_sys_sethostname", "invoke_syscall"]


@pytest.mark.parametrize("access", ["write", "any"])
def test_a_kernel_lock_that_is_taken_with_interrupts_off_works_on(ctl, kernel_data, access):
    watcher = watch(ctl, "tasklist_lock/4", "--access", access)
    pid = int(shell(ctl, "for n in 1 2 3 4 5; do /bin/true; done; echo $$"))
    outcome = stop(watcher)
    forks = [hit for hit in outcome.hits if hit["pid"] == pid and "copy_process" in functions(hit)]
    # A writer sets the low byte to 0xff, and clears it again.
    writers = [int(hit["new"]) & 0xFF for hit in forks if int(hit["old"]) ^ int(hit["new"]) == 0xFF]
    assert writers == [0xFF, 0] * 5 and outcome.counts[2] == 0


def test_a_kernel_lock_survives_a_daemon_that_is_stopped_and_killed(ctl, machine, kernel_data):
    daemon = ctl.spawn(machine.program("debugd"), "--socket", "/run/doomed")
    assert "listening" in daemon.process.stderr.readline()
    watcher = watch(ctl, "--socket", "/run/doomed", "tasklist_lock/4")
    everyone = f"{daemon.pid} {watcher.pid} $(pgrep -P $(pgrep -P {daemon.pid}))"
    forks = "for n in $(seq 10); do /bin/true; done"
    shell(ctl, f'p="{everyone}"; kill -STOP $p; {forks}; {forks} & kill -KILL $p; wait; {forks}')
    assert watcher.finish().status != 0


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("access", ["write", "any"])
def test_each_sequence_on_a_user_word_is_one_hit(ctl, module, compile_program, compiler, access):
    target = start(ctl, compile_program("stepped/sequences.c", *ARMV8_0, compiler=compiler))
    watcher = watch(ctl, f"{target.address}/8", "--access", access)
    stores = run_to_end(target)
    outcome = stop(watcher)
    writes = [hit for hit in hits_of(target, outcome) if hit["access"] == "write"]
    assert changes(writes) == counting(stores) and outcome.counts[2] == 0
    assert all("xr" in hit["insn"] or "xp" in hit["insn"] for hit in writes)
    assert all(functions(hit)[:2] == ["use_each_kind", "main"] for hit in writes)


def test_racing_sequences_are_counted_for_each_kind_of_watch(ctl, module, compile_program):
    target = start(ctl, compile_program("stepped/sequences.c", *ARMV8_0), "race")
    watchers = [watch(ctl, f"{target.address}/8", "--access", kind) for kind in ("write", "any")]
    own = watch(ctl, "lock.whole", "-p", target.pid)
    stores = run_to_end(target)
    for outcome in [*map(stop, watchers), own.finish().succeeded()]:
        writes = [hit for hit in hits_of(target, outcome) if hit["access"] == "write"]
        assert len(writes) == stores and outcome.counts[2] == 0
        assert all(hit["uncertain"] or int(hit["new"]) == int(hit["old"]) + 1 for hit in writes)
        assert {hit["engine"] for hit in writes} == {"bpf"}


@pytest.mark.parametrize("access", ["write", "any"])
def test_a_blocked_sequence_gets_through_with_no_daemon(ctl, machine, compile_program, access):
    target = start(ctl, compile_program("stepped/sequences.c", *ARMV8_0), "reals")
    watcher = watch(ctl, f"{target.address}/8", "--access", access)
    shell(ctl, "kill -STOP $(pgrep -x debugd)")
    try:
        run_to_end(target)
    finally:
        shell(ctl, "kill -CONT $(pgrep -x debugd)")
    outcome = watcher.finish()
    assert "atomic sequence could not get past" in outcome.output and outcome.counts[2] > 0


def test_a_forked_child_gets_through_its_sequences_and_makes_no_hit(ctl, compile_program):
    target = start(ctl, compile_program("stepped/sequences.c", *ARMV8_0), "child")
    watcher = watch(ctl, "lock.whole", "-p", target.pid)
    run_to_end(target)
    outcome = watcher.finish().succeeded()
    assert changes(outcome.hits) == counting(1) and outcome.counts == (1, 0, 0)


def test_a_user_address_is_watched_in_every_process(service):
    early = service.puppet(ALICE)
    watcher = service.watch(early.address)
    early.do("write 2")
    brief = service.sh(f"echo $$; exec {service.folder}/puppet write 1")
    early.do("fork 1")
    hits = [hit for hit in stop(watcher).hits if not hit.get("kernel")]
    assert [hit["pid"] for hit in hits[:3]] == [early.pid, early.pid, int(brief)]
    assert changes(hits) == [("0", "1"), ("1", "2"), ("0", "1"), ("2", "3")]
    assert all(functions(hit)[0] == "store" and "main" in functions(hit) for hit in hits)


def test_each_access_by_a_system_call_is_one_hit(ctl, compile_program):
    target = start(ctl, compile_program("stepped/calls.c", "-no-pie"))
    watcher = watch(ctl, f"{target.address}/8", "--access", "any")
    own = watch(ctl, "shared.number", "--access", "any", "-p", target.pid)
    target.go()
    target.read_until("done")
    for outcome in stop(own), stop(watcher):
        hits = [hit for hit in outcome.hits if hit["pid"] == target.pid]
        assert [(hit["syscall"], hit["access"], hit["old"], hit["new"]) for hit in hits] == [
            ("read", "write", "0", "5"),
            ("write", "read", "5", "5"),
            ("read", "write", "5", "5"),
            ("prctl", "read", "5", "5"),
        ]
        assert all("use_in_calls" in functions(hit) and hit["engine"] == "bpf" for hit in hits)


def test_a_cpu_that_comes_online_is_armed(ctl, two_cpus, kernel_data):
    online = "/sys/devices/system/cpu/cpu1/online"
    shell(ctl, f"echo 0 >{online}")
    watcher = watch(ctl, "vm_swappiness/4")
    for _ in range(2):
        shell(ctl, f"echo 1 >{online}")
        assert "CPU 1 came online, and is" in watcher.await_event("notice")["message"]
        shell(ctl, "for n in 1 0; do taskset -c $n sh -c 'echo 9 >/proc/sys/vm/swappiness'; done")
        shell(ctl, f"echo 0 >{online}")
    shell(ctl, f"echo 1 >{online}")
    outcome = stop(watcher)
    assert [hit["cpu"] for hit in outcome.hits] == [1, 0, 1, 0] and outcome.counts == (4, 0, 0)


def test_what_is_unsafe_is_refused(ctl, machine):
    shell(ctl, "echo 1 >/proc/sys/kernel/kptr_restrict")  # or addresses are hashed
    areas = [line.split() for line in machine.read("/proc/vmallocinfo").splitlines()]
    device = next(area[0].split("-")[0] for area in areas if "ioremap" in area)
    refusals = [
        (["watch", device], "unsafe"),
        (["watch", "0x8000000000000000"], "unsafe"),
        (["break", "el0t_64_sync_handler"], "entry code"),
        (["break", "0x400000"], "name a process"),
    ]
    if machine.name == "arm64-a72" and not machine.module:
        refusals.append((["watch", "tasklist_lock/4"], "modprobe debugd_exclusive"))
    for words, reason in refusals:
        outcome = ctl.run(*words)
        assert outcome.status == 1 and reason in outcome.messages


@pytest.mark.slow
def test_a_breakpoint_inside_a_kernel_sequence_is_refused(ctl):
    """The function has both kinds of atomics, and its exclusive sequence comes last."""
    refusals = ""
    for offset in range(128, 0, -4):
        refusals += ctl.run("break", f"refcount_dec_if_one+{offset}", "--duration", 0.01).messages
        if "inside an atomic sequence" in refusals and "cannot safely step" in refusals:
            return
    pytest.fail(refusals)


def test_the_module_emulates_instructions_as_the_cpu_runs_them(ctl, module, compile_program):
    program = compile_program("stepped/emulated.c", f"-I{ROOT}")
    assert int(ctl.spawn(program).finish().succeeded().output) > 300


def test_samples_of_the_pmu_are_not_called_precise(ctl, machine, compile_program):
    cycles = compile_program("attach/careless_driver.c", "-shared", "-fPIC", "-DREAL_DRIVER")
    socket = ["--socket", "/run/sampler"]
    daemon = ctl.spawn("env", f"LD_PRELOAD={cycles}", machine.program("debugd"), *socket)
    assert "listening" in daemon.process.stderr.readline()
    target = ctl.waiting(compile_program("attach/chains.c"), 1)
    count = "awk '/arm-pmu/ { print $2 + $3 }' /proc/interrupts"
    before = int(shell(ctl, count))
    outcome = ctl.json("profile", *socket, "--duration", 0.2, "-p", target.pid)
    assert outcome.events[-1]["method"] == "cpu-clock" and int(shell(ctl, count)) > before
