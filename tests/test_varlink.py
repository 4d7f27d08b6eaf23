"""The daemon through its public interface, from a client that shares no code with it."""

import ctypes
import itertools
import os
import re
import signal
import socket
import subprocess

import pytest

from support.build import ROOT, UNDER_TEST
from support.varlink import Client, Refusal, open_proof, start_daemon

NT_PRFPREG = 2


@pytest.fixture
def connect(machine, tmp_path_factory):
    if not machine.is_host:
        pytest.skip("the test itself speaks to the daemon's socket")
    path = tmp_path_factory.mktemp("varlink") / "socket"
    with start_daemon(path) as daemon:
        yield lambda: Client(path)
        daemon.terminate()


@pytest.fixture
def target(request, ctl, compile_program):
    program = compile_program(getattr(request, "param", "harm/busy.c"), "-no-pie")
    running = ctl.waiting(program)
    listing = subprocess.run(["nm", program], capture_output=True, text=True).stdout
    running.symbols = {name: f"0x{at}" for at, name in re.findall(r"(\w+) \w (\w+)", listing)}
    return running


@pytest.fixture
def client(connect, target):
    client = connect()
    assert client.call("Attach", fds=open_proof(target.pid)) == {"pid": target.pid}
    yield client
    client.close()


def number(hex_bytes):
    return ctypes.c_long.from_buffer_copy(bytes.fromhex(hex_bytes)).value


def test_every_described_method_exists(connect):
    client = connect()
    assert "io.debugd" in client.call("org.varlink.service.GetInfo")["interfaces"]
    text = client.call("org.varlink.service.GetInterfaceDescription", interface="io.debugd")
    assert text["description"] == (ROOT / "proto/io.debugd.varlink").read_text()
    for method in re.findall(r"^method (\w+)", text["description"], re.MULTILINE):
        try:
            client.call(method)
        except Refusal as refusal:
            assert refusal.name != "MethodNotFound", method


def test_one_call_streams_hits(connect, target):
    add = {"pid": target.pid, "address": target.symbols["watched"], "size": 8, "stackBytes": 4096}
    hit = next(event for event in connect().monitor(add=add) if event["event"] == "hit")
    assert hit["pid"] == target.pid and hit["stack"] and number(hit["new"]) > 0
    assert 0 <= int(hit["pc"], 16) - int(target.symbols["tick"], 16) < 64


@pytest.mark.parametrize(
    "method, parameters, error",
    [
        ("Dance", {}, "MethodNotFound"),
        ("org.example.Dance", {}, "InterfaceNotFound"),
        ("org.varlink.service.GetInterfaceDescription", {"interface": "a.b"}, "InterfaceNotFound"),
        ("org.varlink.service.GetInterfaceDescription", {}, "InvalidParameter"),
        ("Monitor", {}, "ExpectedMore"),
    ],
)
def test_varlinks_own_errors(connect, method, parameters, error):
    with pytest.raises(Refusal, match=f"org.varlink.service.{error}"):
        connect().call(method, **parameters)


@pytest.mark.parametrize("rest", [b'"upgrade":true', b'"parameters":[]'])
def test_an_upgrade_and_parameters_without_names_are_refused(connect, rest):
    client = connect()
    client.socket.sendall(b'{"method":"io.debugd.ListWatches",%s}\0' % rest)
    with pytest.raises(Refusal, match="org.varlink.service.InvalidParameter"):
        client.receive()


@pytest.mark.parametrize("rest", [b'"method":"io.debugd.Monitor","more":true', b'"method":1'])
def test_a_oneway_call_gets_no_reply_even_from_a_stream_or_for_an_error(connect, rest):
    client = connect()
    client.socket.sendall(b'{%s,"oneway":true}\0' % rest)
    assert client.call("ListWatches") == {"watches": []}


def test_descriptors_do_not_pass_to_another_call(ctl, connect, target):
    client, other = connect(), ctl.waiting(target.process.args[0])
    with pytest.raises(Refusal, match="not those of"):
        client.call("Attach", pid=target.pid, fds=open_proof(other.pid))
    client.call("ListWatches", fds=open_proof(other.pid))
    assert client.call("Attach", fds=open_proof(target.pid)) == {"pid": target.pid}


def test_the_clients_pidfd_stays_blocking(connect, target):
    client, proof = connect(), open_proof(target.pid)
    client.call("Attach", fds=proof)
    assert os.get_blocking(proof[0])


def test_only_a_socket_that_nobody_listens_on_is_replaced(on_host, tmp_path_factory):
    path = tmp_path_factory.mktemp("varlink") / "socket"
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as other:
        other.bind(str(path))
        refused = subprocess.run(
            [UNDER_TEST / "debugd", "--socket", path, "--exit-when-idle", "1"], capture_output=True
        )
        assert refused.returncode == 1 and b"may be in use" in refused.stderr
    with start_daemon(path) as daemon:
        daemon.terminate()


def test_systemd_must_pass_a_socket_that_listens(on_host):
    near, far = socket.socketpair()
    near.close()
    activate = 'LISTEN_PID=$$ LISTEN_FDS=1 exec "$0" 3<&0'
    with far:
        refused = subprocess.run(
            ["sh", "-c", activate, UNDER_TEST / "debugd"], stdin=far, capture_output=True
        )
    assert refused.returncode == 1 and b"Accept=yes" in refused.stderr


def test_a_connection_monitors_one_process_after_another(ctl, connect, target):
    client = connect()
    for victim in target, ctl.waiting(target.process.args[0]):
        add = {"pid": victim.pid, "address": target.symbols["watched"], "size": 8}
        events = client.monitor(add=add)
        assert next(event for event in events if event["event"] == "hit")["pid"] == victim.pid
        victim.signal(signal.SIGKILL)
        assert list(events)[-1]["event"] == "ended"


@pytest.mark.parametrize("engine", ["auto", "step"])
def test_trimming_leaves_out_the_top_of_a_threads_stack(connect, target, engine):
    sizes = []
    for gap in 0, 512:
        client = connect()
        client.call("Attach", pid=target.pid)
        place = {"address": target.symbols["watched"], "size": 8, "engine": engine}
        client.call("TrimStacks", pid=target.pid, gap=gap)
        watch = client.call("AddWatch", pid=target.pid, stackBytes=1 << 16, **place)["watch"]
        hit = next(event for event in client.monitor() if event.get("watch") == watch)
        sizes.append(len(hit["stack"]) // 2)
        client.socket.shutdown(socket.SHUT_WR)
        while client.socket.recv(1 << 16):
            pass
    assert sizes[0] - sizes[1] == 512


def test_registers_and_memory_are_read_and_written(client, target):
    process = {"pid": target.pid}
    with pytest.raises(Refusal, match="traced thread"):
        client.call("GetRegisters", tid=target.pid, **process)
    client.call("Interrupt", **process)
    threads = client.call("ListThreads", **process)["threads"]
    assert [thread["name"] for thread in threads] == ["busy"] * 3

    thread = {"tid": threads[1]["tid"], **process}
    before = client.call("GetRegisters", **thread)["registers"]
    assert threads[1]["pc"] in before.values()
    name = list(before)[5]
    client.call("SetRegisters", registers={name: "0x1234"}, **thread)
    assert client.call("GetRegisters", **thread)["registers"] == {**before, name: "0x1234"}
    client.call("SetRegisters", registers=before, **thread)
    with pytest.raises(Refusal, match="an object"):
        client.call("SetRegisters", registers=[name], **thread)

    floats = client.call("GetRegisters", set=NT_PRFPREG, **thread)["bytes"]
    changed = floats[:400] + "5a" * 8 + floats[416:]
    client.call("SetRegisters", set=NT_PRFPREG, bytes=changed, **thread)
    assert client.call("GetRegisters", set=NT_PRFPREG, **thread)["bytes"] == changed
    client.call("SetRegisters", set=NT_PRFPREG, bytes=floats, **thread)

    spare = {"address": target.symbols["spare"], **process}
    client.call("WriteMemory", bytes="00ff10", **spare)
    assert client.call("ReadMemory", size=4, **spare)["bytes"] == "00ff1000"
    assert client.call("ReadMemory", size=4, address="0x10", **process)["bytes"] == ""
    client.call("Resume", **process)
    target.go()
    target.read_until("ready")


def test_a_clients_own_write_to_a_protected_page_gets_no_notice(client, target):
    spare = {"pid": target.pid, "address": target.symbols["spare"]}
    watch = client.call("AddWatch", size=32, engine="pages", **spare)["watch"]
    client.call("WriteMemory", bytes="00ff10", **spare)
    client.call("RemoveWatch", watch=watch)
    events = itertools.takewhile(lambda event: event["event"] != "ended", client.monitor())
    assert not [event for event in events if "unseen" in str(event)]


def test_a_breakpoint_is_hidden_from_reads_and_survives_writes(client, target):
    code = {"pid": target.pid, "address": target.symbols["tick"]}
    original = client.call("ReadMemory", size=16, **code)["bytes"]
    client.call("AddWatch", access="execute", placement="software", stop="process", **code)
    client.call("WriteMemory", bytes=original, **code)
    assert client.call("ReadMemory", size=16, **code)["bytes"] == original
    with open(f"/proc/{target.pid}/mem", "rb") as memory:
        memory.seek(int(code["address"], 16))
        assert memory.read(16).hex() != original

    stop = next(event for event in client.monitor() if event["event"] == "stop")
    assert (stop["reason"], stop["detail"]) == ("hit", int(code["address"], 16))
    client.close()
    target.go()
    target.read_until("ready")


def test_a_signal_that_was_asked_for_stops_and_is_not_lost_with_the_client(client, target):
    client.call("Seize", pid=target.pid, signals=[signal.SIGUSR1])
    target.signal(signal.SIGUSR1)
    stop = next(event for event in client.monitor() if event["event"] == "stop")
    assert (stop["reason"], stop["detail"]) == ("signal", signal.SIGUSR1)
    client.close()
    assert target.finish().status == -signal.SIGUSR1


@pytest.mark.parametrize(
    "parameters, complaint",
    [
        ({"size": 0}, "positive size"),
        ({"size": 8, "access": "poke"}, "write, read"),
        ({"size": 8, "address": "0x10"}, "nothing is mapped"),
        ({"size": 8, "mask": "ff"}, "mask"),
        ({"access": "execute"}, "not code"),
        ({"size": 8, "condition": [{"opcode": 99, "size": 0, "operand": "0x0"}]}, "instruction"),
    ],
)
def test_a_bad_watch_is_refused_and_leaves_nothing(ctl, client, target, parameters, complaint):
    with pytest.raises(Refusal, match=complaint):
        client.call(
            "AddWatch", pid=target.pid, **{"address": target.symbols["spare"], **parameters}
        )
    assert ctl.status(target.pid, "TracerPid") == "0"


def test_a_process_that_exits_while_it_is_let_go_ends(ctl, connect, compile_program):
    client = connect()
    for _ in range(10):
        target = ctl.waiting(compile_program("harm/hasty.c"))
        client.call("Attach", pid=target.pid)
        client.call("Interrupt", pid=target.pid)
        target.go()
        client.call("Detach", pid=target.pid)
        assert target.process.wait(timeout=20) == 7


@pytest.mark.usefixtures("on_x86_host")
def test_a_breakpoint_that_is_set_during_a_vfork_needs_no_slot(ctl, connect, compile_program):
    """No thread can be stopped then, so the lack of slots shows only when the vfork returns."""
    program = compile_program("tracing/vforking.c", "-no-pie")
    listing = subprocess.run(["nm", program], capture_output=True, text=True).stdout
    symbols = {name: f"0x{at}" for at, name in re.findall(r"(\w+) \w (\w+)", listing)}
    target, client = ctl.waiting(program), connect()
    client.call("Attach", fds=open_proof(target.pid))
    add = {"pid": target.pid, "access": "execute", "engine": "ptrace"}
    for _ in range(4):
        client.call("AddWatch", **add, address=symbols["main"])
    target.go()
    target.read_until("in the child")
    client.call("AddWatch", **add, address=symbols["finish"])
    target.go()
    target.finish().succeeded()
    seen = itertools.takewhile(lambda event: event["event"] != "stop", client.monitor())
    assert [event["pc"] for event in seen if event["event"] == "hit"] == [
        hex(int(symbols["finish"], 16))
    ]


@pytest.mark.parametrize("target", ["harm/remapping.c"], indirect=True)
def test_bytes_that_mremap_is_replacing_count_as_mapped(client, target):
    """The refusal of a breakpoint on data shows that, and leaves the target to run undisturbed."""
    target.go()
    for _ in range(1000):
        with pytest.raises(Refusal, match="there is data at"):
            client.call(
                "AddWatch", pid=target.pid, address=target.symbols["watched"], access="execute"
            )
