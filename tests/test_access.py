"""Who may watch whom, with real users: nobody gets more than their own ptrace would give."""

import pytest

from support.ctl import changes
from support.service import ALICE, BOB, Puppet


def require(service, *argv, user=0):
    if service.run(*argv, "true", user=user).status != 0:
        pytest.skip(f"this machine does not allow {' '.join(argv)}")
    return argv


def test_a_user_gets_the_fast_path_and_a_worker_with_no_more_rights(service, ctl):
    target = service.puppet(ALICE)
    watcher = service.watch("watched", "-p", target.pid, user=ALICE)
    target.do("write 3")
    assert ctl.status(target.pid, "TracerPid") == "0"
    tracing = service.watch("spare[0][0]", "--engine", "ptrace", "-p", target.pid, user=ALICE)
    worker = ctl.status(target.pid, "TracerPid")
    assert ctl.status(worker, "Uid") == str(ALICE) and int(ctl.status(worker, "CapPrm"), 16) == 0
    assert target.end() == 0 and tracing.finish().counts == (0, 0, 0)
    assert watcher.armed["engine"] == service.engine and watcher.finish().counts == (3, 0, 0)


@pytest.mark.parametrize(
    "owner, mode, how",
    [(ALICE, 755, "uprobe"), (0, 755, "software breakpoint"), (ALICE, 2755, "software breakpoint")],
)
def test_a_user_gets_uprobes_only_in_files_that_no_privileged_program_trusts(
    service, machine, owner, mode, how
):
    if machine.arch != "x86_64":
        pytest.skip("other CPUs have no slots for a watch on data to take from breakpoints")
    if "overlay" in service.sh(f"stat -f -c %T {service.folder}"):
        pytest.skip("a user gets no uprobe on overlayfs")
    program = f"{service.folder}/puppet-{owner}-{mode}"
    service.sh(f"install -o {owner} -g {ALICE} -m {mode} {service.folder}/puppet {program}")
    target = Puppet(service.spawn(program, user=ALICE))
    service.watch("spare+0/32", "-p", target.pid, user=ALICE)
    watcher = service.watch("store", "-p", target.pid, user=ALICE, command="break")
    target.do("write 3")
    assert target.end() == 0
    assert watcher.armed["how"] == how and watcher.finish().counts == (1, 0, 0)


def test_forged_proofs_are_refused(service):
    theirs, own = service.puppet(BOB), service.puppet(ALICE)
    refused = service.run(*service.ctl("watch", "watched", "-p", theirs.pid), user=ALICE)
    assert refused.status == 1 and "sudo" in refused.messages

    caller = service.caller(ALICE)
    for pid, forgery in [
        (theirs.pid, {"flags": "path"}),
        (theirs.pid, {"directory": f"/proc/{own.pid}"}),
        (theirs.pid, {"mem": f"/proc/{own.pid}/mem"}),
        (theirs.pid, {"mem": "/dev/null"}),
        (own.pid, {"flags": "r"}),
        (own.pid, {"flags": "path"}),
    ]:
        caller.prove(pid, **forgery)
        assert caller.call("Attach")["error"] == "Denied", forgery
    assert caller.call("Attach", pid=theirs.pid)["error"] == "Denied"
    assert caller.call("AddWatch", pid=theirs.pid, address=theirs.address, size=8)["error"]

    caller.prove(own.pid)
    assert caller.call("Attach") == {"pid": own.pid}
    foreign = caller.call("AddWatch", pid=own.pid, tid=theirs.pid, address=own.address, size=8)
    assert foreign["error"] == "Gone"


def test_a_proof_from_before_the_target_hid_is_refused(service):
    target, caller = service.puppet(ALICE), service.caller(ALICE)
    caller.prove(target.pid)
    target.do("dumpable 0")
    assert caller.call("Attach")["error"] == "Denied"


def test_a_reused_pid_is_neither_watched_nor_mistaken_for_its_old_slots(service, machine):
    if machine.is_host:
        pytest.skip("choosing a pid changes a sysctl, which is done only in an emulated machine")
    first = service.puppet(ALICE)
    stale, stalled = service.caller(ALICE), service.watch("watched", "-p", first.pid, user=ALICE)
    stale.prove(first.pid)
    # Its worker, stopped, keeps the old process's slot registered with the broker.
    workers = service.sh(f"pgrep -x -u {ALICE} debugd").split()
    service.sh('kill -STOP "$@"', *workers)
    first.end()
    heir = f"echo {first.pid - 1} >/proc/sys/kernel/ns_last_pid; {service.folder}/puppet; true"
    second = service.puppet(inside=["sh", "-c", heir])
    assert second.inner_pid == first.pid
    watcher = service.watch("watched", "-p", first.pid)
    second.do("write 2")
    service.sh('kill -CONT "$@"', *workers)
    assert stale.call("Attach")["error"] == "Denied"
    second.end()
    assert watcher.finish().counts == (2, 0, 0) and stalled.finish().counts == (0, 0, 0)


@pytest.mark.parametrize("engine", ["bpf", "ptrace", "pages", "step"])
def test_a_target_that_turns_non_dumpable_is_seen_only_by_root(service, ctl, engine):
    if engine != "bpf" and not service.machine.is_host:
        pytest.skip("under QEMU, a slot beside another engine on the same bytes miscounts or hangs")
    engine = service.engine if engine == "bpf" else engine
    target = service.puppet(ALICE)
    by_user = service.watch("watched", "--engine", engine, "-p", target.pid, user=ALICE)
    by_root = service.watch("watched", "-p", target.pid)
    target.do("write 2", "dumpable 0", "write 5", "dumpable 1", "write 1")
    outcome = by_user.finish()
    assert changes(outcome.hits) == [("0", "1"), ("1", "2")] and outcome.counts == (2, 0, 0)
    assert "no longer dumpable" in outcome.all("state")[0]["reason"]
    ctl.await_status(target.pid, "TracerPid", "0")
    assert target.end() == 0 and by_root.finish().counts == (8, 0, 0)


def test_memory_and_registers_go_with_the_right_to_trace(service, ctl):
    target, caller = service.puppet(ALICE), service.caller(ALICE)
    caller.prove(target.pid)
    process = caller.call("Attach")
    assert caller.call("Seize", **process) == {}
    assert caller.call("ReadMemory", **process, address=target.address, size=1) == {"bytes": "00"}
    target.do("dumpable 0")
    for method, more in [
        ("ReadMemory", {"address": target.address, "size": 1}),
        ("WriteMemory", {"address": target.address, "bytes": "01"}),
        ("GetRegisters", {"tid": target.pid}),
        ("Interrupt", {}),
        ("CaptureStacks", {}),
    ]:
        assert caller.call(method, **process, **more)["error"] == "Denied"
    assert ctl.status(target.pid, "TracerPid") == "0"


def test_a_target_that_changes_user_is_lost_even_if_it_turns_dumpable_again(service):
    if service.machine.has_systemd:
        pytest.skip("the unit has fewer capabilities than this root target, so it is refused")
    confined = ["setpriv", "--bounding-set=-sys_ptrace"]
    target = service.puppet(inside=confined)
    watcher = service.watch("watched", "-p", target.pid, inside=confined)
    target.do("write 1", f"become {BOB}", "write 4")
    assert watcher.armed["engine"] == service.engine and watcher.finish().counts == (1, 0, 0)


@pytest.mark.parametrize("options", [[], ["-f"]], ids=["untraced", "traced"])
def test_a_set_uid_program_is_not_watched_with_its_new_rights(service, options):
    program = f"{service.folder}/set-uid"
    service.sh(f"install -o {BOB} -m 4755 {service.folder}/puppet {program}")
    target = service.puppet(ALICE)
    watcher = service.watch("watched", *options, "-p", target.pid, user=ALICE)
    target.do("write 1")
    user = int(target.ask(f"exec {program}").split()[-1])
    target.do("write 2")
    target.end()
    assert user == BOB and watcher.finish().counts == (1, 0, 0)


@pytest.mark.parametrize("sandbox", ["landlock", "user namespace", "container", "no capability"])
def test_a_sandbox_is_no_wider_through_the_daemon(service, sandbox):
    user, inside = {
        "landlock": (ALICE, [f"{service.folder}/landlocked"]),
        "user namespace": (ALICE, ["unshare", "--user", "--map-root-user"]),
        "container": (0, ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc"]),
        "no capability": (0, ["setpriv", "--bounding-set=-sys_ptrace"]),
    }[sandbox]
    require(service, *inside, user=user)
    target = service.puppet(user)
    watcher = service.watch("watched", "-p", target.pid, user=user)
    caller = service.caller(user, inside)
    assert not caller.open("rw", f"/proc/{target.pid}/mem")
    assert caller.call("Attach", pid=target.pid)["error"] == "Denied"
    assert caller.call("ListWatches")["watches"] == []
    assert caller.call("EndWatch", id=service.watches()[0]["id"])["error"] == "NotFound"
    target.end()
    watcher.finish().succeeded()


@pytest.mark.parametrize("engine", ["bpf", "ptrace"])
def test_a_container_watches_its_own_processes_by_its_own_numbers(service, engine):
    engine = service.engine if engine == "bpf" else engine
    inside = require(service, "unshare", "--pid", "--fork", "--kill-child", "--mount-proc")
    watch = service.ctl("watch", "watched", "-f", "--engine", engine, "--if", "tid < 9", "--")
    outcome = service.run(*inside, *watch, f"{service.folder}/puppet", "fork", "2").succeeded()
    assert [(hit["pid"], hit["tid"]) for hit in outcome.hits] == [(3, 3)] * 2


def test_a_condition_cannot_read_the_kernel(service):
    target = service.puppet(ALICE)
    peek = "*(char *)0xffffffff81000000 == 1 && *(char *)0xffffffff81000000 == 2"
    watcher = service.watch("watched", "--if", peek, "-p", target.pid, user=ALICE)
    target.do("write 1")
    caller = service.caller(ALICE)
    caller.prove(target.pid)
    kernel = {"address": "0xffffffff81000000", "size": 8, "placement": "hardware"}
    kernel["engine"] = service.engine
    assert "kernel's" in caller.call("AddWatch", **caller.call("Attach"), **kernel)["message"]
    target.end()
    assert [hit["condition_failed"] for hit in watcher.finish().hits] == [True]


def test_users_manage_their_own_watches_and_learn_nothing_of_others(service):
    if service.engine == "sdtrig":
        pytest.skip("it needs four slots, and QEMU's RISC-V has two")
    target = service.puppet(ALICE)
    secret = service.watch("spare[0][0]", "spare[1][0]", "spare[2][0]", "-p", target.pid)
    secret.await_event("armed"), secret.await_event("armed")
    own = service.watch("watched", "-p", target.pid, user=ALICE)
    assert [watch["watch"] for watch in service.watches(ALICE)] == ["watched"]
    assert service.watches(BOB) == [] and len(service.watches()) == 4

    slots = service.run(*service.ctl("slots"), user=ALICE).succeeded()
    assert [slot["others"] for slot in slots.all("slot")] == [0, 1, 1, 1]
    more = service.ctl("watch", "spare[3][0]", "--engine", "bpf", "-p", target.pid)
    refusal = service.run(*more, user=ALICE).messages
    assert "watched" in refusal and "another user's watches" in refusal
    assert "spare[0]" not in refusal + slots.output

    ids = {watch["watch"]: watch["id"] for watch in service.watches()}
    assert service.run(*service.ctl("remove", ids["spare[0][0]"]), user=ALICE).status == 1
    assert service.run(*service.ctl("remove", ids["watched"]), user=BOB).status == 1
    service.run(*service.ctl("remove", ids["watched"]), user=ALICE).succeeded()
    assert "removed it" in own.finish().all("state")[0]["reason"]


@pytest.mark.parametrize(
    "quota, limit", [("connections", 1), ("slots", 1), ("descriptors", 12), ("memory", 30)]
)
def test_a_quota_binds_one_user_until_something_is_given_back(service, quota, limit):
    if quota == "descriptors" and service.engine == "sdtrig":
        pytest.skip("a trigger takes no descriptor")
    if quota == "descriptors":
        limit = 7 + int(service.sh("nproc --all"))
    socket, _ = service.start_daemon(f"--max-{quota}", limit)
    alices, bobs = service.puppet(ALICE), service.puppet(BOB)
    words = ["spare[0][0]", "--engine", service.engine, "--duration", "0.01", "-p"]
    first = service.watch("watched", "-p", alices.pid, user=ALICE, socket=socket)
    refused = service.run(*service.ctl("watch", *words, alices.pid, socket=socket), user=ALICE)
    assert refused.status == 1 and f"--max-{quota}" in refused.messages
    service.run(*service.ctl("watch", *words, bobs.pid, socket=socket), user=BOB).succeeded()
    first.signal(2)
    first.finish().succeeded()
    # The broker releases a client's quota a moment after the client has gone.
    while service.run(*service.ctl("watch", *words, alices.pid, socket=socket), user=ALICE).status:
        pass
