"""Many clients use one daemon. They share slots, and none can disturb another."""

import contextlib
import os
import re
import select
import signal
import socket
import time
from pathlib import Path

import pytest

from support.build import IS_SANITIZED, ROOT
from support.ctl import changes
from support.service import ALICE
from support.varlink import Client, Refusal

EVENT_FORMAT = int(re.findall(r"EVENT_FORMAT = (\d+)", (ROOT / "proto/event.h").read_text())[0])
SPARES = [f"spare[{index}][0]" for index in range(6)]


@pytest.fixture
def on_host(machine):
    if not machine.is_host:
        pytest.skip("the test itself speaks to the daemon's socket")


def slots(service):
    return service.run(*service.ctl("slots")).succeeded().all("slot")


def watch_each(service, target, *whats):
    return [service.watch(what, "--engine", "bpf", "-p", target.pid) for what in whats]


def test_clients_share_one_slot_each_with_its_own_condition_and_count(service):
    target = service.puppet()
    watchers = [
        service.watch("watched", "--if", f"new % {k} == 0", "--stack", 3 * k, "-p", target.pid)
        for k in range(1, 7)
    ]
    assert [len(slot["watches"]) for slot in slots(service)] == [6]
    target.do("write 60")
    watchers[0].signal(signal.SIGINT)
    assert watchers[0].finish().counts == (60, 0, 0)
    late = service.watch("watched", "-p", target.pid)
    target.do("write 60")
    target.end()
    for k, watcher in enumerate(watchers[1:], 2):
        outcome = watcher.finish()
        assert outcome.counts == (120 // k, 120 - 120 // k, 0)
        assert changes(outcome.hits) == [(str(n - 1), str(n)) for n in range(k, 121, k)]
        assert {hit["stack"][0]["function"] for hit in outcome.hits} == {"store"}
        assert all(hit["stack_complete"] for hit in outcome.hits if k > 2)
    assert changes(late.finish().hits) == [(str(n), str(n + 1)) for n in range(60, 120)]


def test_a_watch_over_several_slots_is_shared_and_counts_each_access_once(service):
    target = service.puppet()
    watchers = watch_each(service, target, *["watched+1/7"] * 3)
    assert len(slots(service)) == 3
    target.do("write 5")
    target.end()
    assert [watcher.finish().counts for watcher in watchers] == [(5, 0, 0)] * 3


@pytest.mark.parametrize(
    "order",
    [["pair[0]", *SPARES[:3], "pair[1]"], ["pair[0]", "pair[1]", *SPARES[:3]]],
    ids=["one is widened", "two are merged"],
)
def test_neighbours_share_a_slot_when_they_run_out(service, ctl, order):
    target = service.puppet()
    watchers = dict(zip(order, watch_each(service, target, *order)))
    rare = service.watch("pair[1]", "--if", "new == 2", "--engine", "bpf", "-p", target.pid)
    assert sorted(len(slot["watches"]) for slot in slots(service)) == [1, 1, 1, 3]
    ctl.await_status(target.pid, "TracerPid", "0")
    target.do("half 0", "half 1", "same 0", "same 1", "half 1", "half 0")
    target.end()
    first, second = watchers["pair[0]"].finish(), watchers["pair[1]"].finish()
    assert changes(first.hits) == [("0", "1"), ("1", "1"), ("1", "2")] == changes(second.hits)
    assert first.counts == second.counts == (3, 0, 0) and rare.finish().counts == (1, 2, 0)
    assert not any(hit["uncertain"] for hit in first.hits + second.hits)


def test_eight_bytes_are_eight_watches(service):
    target = service.puppet()
    watcher = service.watch(*[f"bytes[{index}]" for index in range(8)], "-p", target.pid)
    engines = [watcher.await_event("armed")["engine"] for _ in range(7)]
    target.do(*[f"byte {index}" for index in range(8)])
    target.end()
    assert engines == ["bpf"] * 7
    assert [hit["watch"] for hit in watcher.finish().hits] == [f"bytes[{i}]" for i in range(8)]


def test_what_does_not_fit_is_refused_whole_and_the_holders_are_named(service):
    target = service.puppet()
    holders = watch_each(service, target, *SPARES[:3])
    words = ["watch", "spare+192/16", "--engine", "bpf"]
    refused = service.run(*service.ctl(*words, "-p", target.pid))
    assert refused.status == 1 and len(slots(service)) == 3
    for what, holder in zip(SPARES, holders):
        assert f"({what}, root, client {holder.pid})" in refused.messages

    ids = [watch["id"] for watch in service.watches()]
    service.run(*service.ctl("remove", *ids)).succeeded()
    assert [holder.finish().status for holder in holders] == [0] * 3 and slots(service) == []

    # To this daemon, another daemon's slots look like those of gdb or perf.
    service.watch("spare+0/32", "-p", target.pid, socket=service.start_daemon()[0])
    assert "another tool" in service.run(*service.ctl(*words, "-p", target.pid)).messages


def test_a_slot_that_an_exec_took_away_is_not_shared(service, on_host):
    target, client = service.puppet(), Client(service.socket)
    with socket.socket(socket.AF_UNIX) as events:
        worker = client.call("OpenEvents", fds=[events.fileno()], format=EVENT_FORMAT)["worker"]
    client.call("AddWatch", **client.call("Attach", pid=target.pid), address=target.address, size=8)
    os.kill(worker, signal.SIGSTOP)
    target.ask(f"exec {service.folder}/puppet")
    watcher = service.watch("watched", "-p", target.pid)
    os.kill(worker, signal.SIGCONT)
    target.do("write 2")
    target.end()
    assert watcher.finish().counts == (2, 0, 0)
    client.close()


def test_the_doctor_sees_each_mechanism_trap(service):
    checks = service.run(*service.ctl("doctor"), user=ALICE).succeeded().all("check")
    assert [check["name"] for check in checks if not check["works"]] == ["whole machine"]
    assert "4 free" in next(check["message"] for check in checks if check["name"] == "slots")
    alone = service.run("env", "DEBUGD_SOCKET=/nonexistent", service.ctl()[0], "doctor")
    assert alone.status == 1 and "/nonexistent" in alone.output


@pytest.mark.unsanitized("a sanitized worker can fall behind the target until its ring fills")
def test_a_stalled_reader_loses_nothing_and_holds_nobody_up(service, on_host):
    target = service.puppet()
    stalled, brisk = (service.watch("watched", "--summary", "-p", target.pid) for _ in range(2))
    stalled.signal(signal.SIGSTOP)
    target.do(*["write 2000"] * 30)
    target.end()
    assert brisk.finish().counts == (60000, 0, 0)
    stalled.signal(signal.SIGCONT)
    assert stalled.finish().counts == (60000, 0, 0)


def test_a_backlog_comes_out_whole_and_in_order(service, on_host):
    target = service.puppet()
    watcher = service.watch("watched", "--stack", 1, "-p", target.pid)
    watcher.signal(signal.SIGSTOP)
    target.do(*["write 2000"] * 30)
    watcher.signal(signal.SIGCONT)
    target.end()
    hits = watcher.finish().hits
    assert changes(hits) == [(str(old), str(old + 1)) for old in range(60000)]
    assert len({hit["pc"] for hit in hits}) == 1


def test_past_the_memory_quota_a_lost_record_stands_where_the_gap_is(service, on_host):
    socket_path, _ = service.start_daemon("--max-memory", 30)
    target = service.puppet(ALICE)
    watcher = service.watch(
        "watched", "--stack", 1, "-p", target.pid, user=ALICE, socket=socket_path
    )
    watcher.signal(signal.SIGSTOP)
    target.do("write 30000")
    watcher.signal(signal.SIGCONT)
    target.end()
    outcome, expected = watcher.finish(), 1
    for event in outcome.events:
        if event["event"] == "hit":
            assert event["new"] == str(expected)
        expected += {"hit": 1, "lost": event.get("count")}.get(event["event"], 0)
    assert expected == 30001 and outcome.counts[2] > 0


JUNK = {
    "not JSON": b"GET / HTTP/1.0\r\n\r\n\0",
    "not UTF-8": b'{"method":"\xff"}\0',
    "too deep": b"[" * 17 + b"]" * 17 + b"\0",
    "too many values": b"[" + b"0," * 200_000 + b"0]\0",
    "too long": b" " * (5 << 20),
    "stalled": b'{"method":',
}


def test_junk_gets_an_error_and_a_closed_connection(service, on_host):
    clients = {name: Client(service.socket) for name in JUNK}
    for name, client in clients.items():
        with contextlib.suppress(ConnectionError):
            client.socket.sendall(JUNK[name])
    assert service.watches() == []
    for name, client in clients.items():
        with pytest.raises(Refusal) as refusal:
            client.receive()
        assert refusal.value.name == "Invalid", name
        with contextlib.suppress(ConnectionResetError):
            assert client.receive() is None
        client.close()


def test_a_stopping_daemon_lets_every_target_go_and_clients_say_so(service, ctl):
    socket_path, daemon = service.start_daemon()
    target = service.puppet()
    fast = service.watch("watched", "-p", target.pid, socket=socket_path)
    words = ["store", "--engine", "ptrace", "-p", target.pid]
    traced = service.watch(*words, socket=socket_path, command="break")
    target.do("write 3")
    daemon.signal(signal.SIGTERM)
    assert daemon.finish().status == 0 and ctl.status(target.pid, "TracerPid") == "0"
    for watcher, hits in (fast, 3), (traced, 1):
        outcome = watcher.finish()
        assert outcome.counts == (hits, 0, 0) and "the daemon has stopped" in outcome.output
    target.do("write 1")
    assert target.end() == 0


def holdings(daemon):
    """The descriptors and threads of the broker, and the processes below it."""
    spawner = Path(f"/proc/{daemon.pid}/task/{daemon.pid}/children").read_text().strip()
    workers = Path(f"/proc/{spawner}/task/{spawner}/children").read_text().split()
    folders = [f"/proc/{daemon.pid}/fd", f"/proc/{daemon.pid}/task", f"/proc/{spawner}/fd"]
    return [*(len(os.listdir(folder)) for folder in folders), len(workers)]


def count_descriptors(daemon, kind):
    links = []
    for descriptor in Path(f"/proc/{daemon.pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            links.append(os.readlink(descriptor))
    return sum(link.startswith(kind) for link in links)


def settle(daemon):
    """Polls until the broker has freed all that the last client held. The worker's socket is
    closed last, which leaves the sockets for clients, device events, the spawner and the journal.
    The hooks on system calls go a moment later, which leaves the one on signals.
    """
    while holdings(daemon)[3] or count_descriptors(daemon, "socket:") > 4:
        time.sleep(0.02)
    while count_descriptors(daemon, ("anon_inode:bpf_link", "anon_inode:bpf-link")) > 1:
        time.sleep(0.02)
    return holdings(daemon)


def monitor(socket_path, target):
    client = Client(socket_path)
    client.send("Monitor", more=True, add={"pid": target.pid, "address": target.address, "size": 8})
    assert client.receive()["parameters"]["event"]["event"] == "mapping"
    return client


def come_and_go(socket_path, target, rounds):
    """Each client leaves without detaching. Every third one's worker is killed too."""
    for index in range(rounds):
        client = Client(socket_path)
        with socket.socket(socket.AF_UNIX) as events:
            worker = client.call("OpenEvents", fds=[events.fileno()], format=EVENT_FORMAT)["worker"]
        handle = os.pidfd_open(worker)
        process = client.call("Attach", pid=target.pid)
        address = hex(int(target.address, 16) + index % 2 * 4)
        assert client.call("AddWatch", **process, address=address, size=4)["engine"] == "bpf"
        if index % 3 == 0:
            signal.pidfd_send_signal(handle, signal.SIGKILL)
        client.close()
        select.select([handle], [], [])
        os.close(handle)


@pytest.mark.parametrize("rounds", [200, pytest.param(10_000, marks=pytest.mark.slow)])
@pytest.mark.timeout(3000)
def test_crowds_and_deaths_leave_everything_where_it_began(service, ctl, on_host, rounds):
    socket_path, daemon = service.start_daemon()
    target = service.puppet()
    come_and_go(socket_path, target, 10)
    before = settle(daemon)

    crowd = [monitor(socket_path, target) for _ in range(200)]
    listed = service.run(*service.ctl("slots", socket=socket_path)).all("slot")
    assert [len(slot["watches"]) for slot in listed] == [200]
    target.do("write 1")
    for client in crowd:
        while (event := client.receive()["parameters"]["event"])["event"] != "hit":
            pass
        assert event["new"] == "0100000000000000"
        client.close()
    assert settle(daemon) == before

    kilobytes = int(ctl.status(daemon.pid, "RssAnon"))
    come_and_go(socket_path, target, rounds)
    assert settle(daemon) == before
    if not IS_SANITIZED:  # ASan keeps freed memory in quarantine
        assert int(ctl.status(daemon.pid, "RssAnon")) < kilobytes + 256
    whole = service.watch("spare+0/32", "--engine", "bpf", "-p", target.pid, socket=socket_path)
    assert whole.armed["how"] == "4 hardware slots"
