"""The installed service, and whole-machine watches: `pytest --machine x86_64 --systemd`."""

import json
import signal
import time

import pytest

from support import manual
from support.ctl import changes, functions
from support.service import ALICE, BOB, OUTSIDER, SYSTEM_SOCKET

# For the manual's commands. The journal stores entries after a delay, and a stream ends at its
# first hit.
SCENE = r"""
PATH=/usr/local/bin:$PATH USER=alice
echo 127.0.0.1 collector >/etc/hosts
sudo() { "$@"; }
journalctl() { until command journalctl --quiet "$@" 2>&- | grep .; do sleep 1; done; }
varlinkctl() {
    if [[ $* == *--more* ]]; then grep -m1 hit < <(command varlinkctl "$@"); return; fi
    command varlinkctl "$@"
}
"""
BUSY_KERNEL = "while sleep 1; do sysctl vm.swappiness=60 && busybox hostname h; done &>/dev/null &"


@pytest.fixture
def emulated(machine):
    if machine.is_host:
        pytest.skip("the whole machine is watched only in an emulated one: --machine x86_64")


@pytest.fixture
def systemd(machine):
    if not machine.has_systemd:
        pytest.skip("it needs systemd as process 1: --machine x86_64 --systemd")


def unit(service, key):
    return service.sh(f"systemctl show --value -p {key} debugd.service").strip()


def await_entries(service, *matches):
    """The journal takes entries in its own time."""
    while not (lines := service.sh('journalctl -q -a -o json "$@"', *matches).splitlines()):
        time.sleep(0.1)
    return [json.loads(line) for line in lines]


def test_the_socket_starts_the_service_for_members_only(systemd, service):
    service.sh("systemctl stop debugd.service")
    run = ["/usr/local/bin/debugdctl", "watch", "watched", "--json", "--"]
    run += [f"{service.folder}/puppet", "write", "2"]
    outsider = service.run(*run, user=OUTSIDER).succeeded()
    assert {hit["engine"] for hit in outsider.hits} == {"ptrace"}
    assert "usermod" in service.run(run[0], "doctor", user=OUTSIDER).output
    assert unit(service, "ActiveState") == "inactive"

    member = service.run(*run, user=ALICE).succeeded()
    assert [hit["engine"] for hit in member.hits] == ["bpf"] * 2
    assert unit(service, "ActiveState") == "active"


def test_everything_works_inside_the_sandbox(systemd, service):
    checks = service.run(*service.ctl("doctor")).succeeded().all("check")
    assert [check for check in checks if not check["works"]] == []
    target = service.puppet(ALICE)
    full = service.watch("spare+0/32", "-p", target.pid)
    assert service.watch("store", "-p", target.pid, command="break").armed["how"] == "uprobe"
    assert full.armed["engine"] == "bpf"
    service.sh("systemd-analyze security --threshold=35 debugd.service")


@pytest.mark.parametrize("action", ["restart", "kill -s KILL --kill-whom=main"])
def test_a_restart_lets_every_target_go(systemd, service, ctl, action):
    target = service.puppet(ALICE)
    words = ["watched", "--engine", "ptrace", "-p", target.pid]
    watcher = service.watch(*words, user=ALICE)
    target.do("write 2")
    service.sh(f"systemctl {action} debugd.service")
    outcome = watcher.finish()
    assert outcome.counts == (2, 0, 0) and "the daemon has stopped" in outcome.output
    assert ctl.status(target.pid, "TracerPid") == "0"
    again = service.watch("watched", "-p", target.pid, user=ALICE)
    target.do("write 1")
    assert target.end() == 0 and changes(again.finish().hits) == [("2", "3")]


def test_it_feeds_the_watchdog_and_exits_when_idle(systemd, service):
    settings = "[Service]\nWatchdogSec=3\nExecStart=\n"
    settings += "ExecStart=/usr/local/bin/debugd --exit-when-idle 1\n"
    folder = "/run/systemd/system/debugd.service.d"
    reload = "systemctl daemon-reload && systemctl stop debugd.service"
    service.sh(f'mkdir -p {folder} && printf %s "$1" >{folder}/brief.conf && {reload}', settings)
    target = service.puppet()
    watcher = service.watch("watched", "-p", target.pid)
    beats = set()
    while len(beats) < 3:
        beats.add(unit(service, "WatchdogTimestampMonotonic"))
    target.do("write 1")
    assert target.end() == 0 and watcher.finish().counts == (1, 0, 0)
    while unit(service, "ActiveState") != "inactive":
        pass
    assert unit(service, "Result") == "success"
    service.sh(f"rm -r {folder} && systemctl daemon-reload")


def test_the_journal_has_who_watched_what_and_the_hits(systemd, service):
    target = service.puppet(BOB)
    watch = ["/usr/local/bin/debugdctl", "watch", "watched", "--journal", "-p", target.pid]
    service.run("systemd-run", "--unit=hunt", "--uid=bob", *watch).succeeded()
    await_entries(service, "_SYSTEMD_UNIT=hunt.service", "DEBUGD_EVENT=armed")
    target.do("write 1")
    (hit,) = await_entries(service, f"DEBUGD_PID={target.pid}", "DEBUGD_EVENT=hit")
    assert (hit["DEBUGD_OLD"], hit["DEBUGD_NEW"], hit["CODE_FUNC"]) == ("0", "1", "store")
    assert hit["MESSAGE"].startswith("watched: 0 -> 1 in store")
    assert "main" in [frame["function"] for frame in json.loads(hit["DEBUGD_STACK"])]
    (audit,) = await_entries(service, f"DEBUGD_PID={target.pid}", "DEBUGD_ACTION=watch")
    assert (audit["DEBUGD_CLIENT_UID"], audit["DEBUGD_WATCH"]) == (str(BOB), "watched")
    assert audit["_SYSTEMD_UNIT"] == "debugd.service"
    service.sh("systemctl stop hunt")
    await_entries(service, "DEBUGD_EVENT=summary", "DEBUGD_HITS=1")


@pytest.mark.parametrize("user", [0, ALICE])
def test_varlinkctl_introspects_and_streams_hits(systemd, service, user):
    if user and service.machine.name.endswith("-6.1"):
        pytest.skip("before Linux 6.5, only root may pass a bare pid")
    assert "method Monitor(" in service.sh(f"varlinkctl introspect {SYSTEM_SOCKET} io.debugd")
    target = service.puppet(ALICE)
    add = json.dumps({"add": {"pid": target.pid, "address": target.address, "size": 8}})
    call = ["call", "--more", "--json=short", SYSTEM_SOCKET, "io.debugd.Monitor", add]
    stream = service.spawn("varlinkctl", *call, user=user)
    stream.read_until("mapping")
    target.do("write 2")
    target.end()
    outcome = stream.finish().succeeded()
    events = [
        json.loads(line.strip("\x1e"))["event"] for line in outcome.output.split("\n") if line
    ]
    assert [event["new"][:2] for event in events if event["event"] == "hit"] == ["01", "02"]


@pytest.mark.parametrize("block", manual.blocks(need_system=True))
def test_the_manuals_commands_work_as_shown(systemd, service, compile_program, block):
    server = compile_program("manual/server.c", "-O1", "-no-pie")
    service.sh(f'cp "$1" {service.folder} && systemctl stop debugd.service', server)
    target = service.spawn(f"{service.folder}/server", "forever", user=ALICE)
    address = target.read_until("0x").strip()
    for _ in range(2 if "debugdctl list" in block.script else 0):
        service.watch("cfg.limit", "--summary", "-p", target.pid, user=ALICE)
    if "journal-upload" in block.script:
        service.sh(f"{service.ctl()[0]} watch cfg.limit --journal -n 1 -p {target.pid}")
    scene = SCENE + (BUSY_KERNEL if "vm_swappiness" in block.script else "")
    manual.run(block, target, address, scene, cwd="/")
    service.sh("systemctl stop 'systemd-journal-[ur]*'")


def test_a_kernel_variable_is_watched_by_name(emulated, service):
    service.sh("echo 41 >/proc/sys/vm/swappiness")
    watcher = service.watch("vm_swappiness/4", "-n", 1)
    pid = service.sh("echo 42 >/proc/sys/vm/swappiness; echo $$")
    (hit,) = watcher.finish().succeeded().hits
    assert (hit["old"], hit["new"], hit["pid"], hit["thread"]) == ("41", "42", int(pid), "sh")
    assert "proc_dointvec" in functions(hit)[0] and "vfs_write" in functions(hit)
    assert hit["insn"].startswith("mov") and hit["stack_complete"]


def test_a_kernel_function_reports_its_callers(emulated, service):
    target = service.puppet()
    watcher = service.watch("__x64_sys_sethostname", "-n", 1, command="break")
    target.do("hostname watched")
    (hit,) = watcher.finish().succeeded().hits
    assert hit["pid"] == target.pid and functions(hit)[0] == "__x64_sys_sethostname"
    assert "do_syscall_64" in functions(hit)


def test_a_user_address_is_watched_in_every_process(emulated, service):
    early = service.puppet(ALICE)
    watcher = service.watch(early.address)
    early.do("write 2")
    brief = service.sh(f"echo $$; exec {service.folder}/puppet write 1")
    early.do("fork 1")
    watcher.signal(signal.SIGINT)
    hits = [hit for hit in watcher.finish().succeeded().hits if not hit.get("kernel")]
    assert [hit["pid"] for hit in hits[:3]] == [early.pid, early.pid, int(brief)]
    assert changes(hits) == [(None, "1"), ("1", "2"), (hits[2]["old"], "1"), (None, "3")]
    assert all(functions(hit)[0] == "store" and "main" in functions(hit) for hit in hits)


def test_cpus_that_come_and_go_are_followed(emulated, two_cpus, service):
    online = "/sys/devices/system/cpu/cpu1/online"
    target = service.puppet()
    service.sh(f"echo 0 >{online}")
    watcher = service.watch(target.address)
    for _ in range(2):
        service.sh(f"echo 1 >{online}")
        assert "CPU 1 came online" in watcher.await_event("notice")["message"]
        target.do("pin 1", "write 1", "pin 0", "write 1")
        service.sh(f"echo 0 >{online}")
    service.sh(f"echo 1 >{online}")
    watcher.signal(signal.SIGINT)
    outcome = watcher.finish()
    assert [hit["cpu"] for hit in outcome.hits] == [1, 0, 1, 0] and outcome.counts == (4, 0, 0)


def test_what_is_unsafe_or_not_yours_is_refused(emulated, service):
    caller = service.caller()
    machine = caller.call("Attach", machine=True)
    # The CPU's entry area, the local APIC, and no address at all.
    for address in "0xfffffe0000000000", "0xffffffffff5fc000", "0x8000000000000000":
        assert "unsafe" in caller.call("AddWatch", **machine, address=address, size=8)["message"]
    assert "cannot be stopped" in caller.call("Interrupt", **machine)["message"]
    # The kernel itself keeps slots out of the code that handles them.
    assert service.run(*service.ctl("break", "exc_debug")).status == 1
    for user, inside in (ALICE, []), (0, ["setpriv", "--no-new-privs"]):
        refused = service.run(*inside, *service.ctl("watch", "0x404040"), user=user)
        assert refused.status == 1 and "only root" in refused.messages
