"""debugd-gdbserver under gdb, lldb and a raw client. gdb always runs on the host."""

import os
import re
import shlex
import shutil
import signal
import socket
import subprocess
from contextlib import contextmanager

import pytest

from support import build

PLUGIN = build.UNDER_TEST / "debugd-gdb.py"
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}


@pytest.fixture
def program(compile_program):
    return compile_program("debuggee.c", "-O0")


@pytest.fixture
def server(machine):
    return lambda *words: machine.command([machine.program("debugd-gdbserver"), *words])


@pytest.fixture
def gdb_command(machine, program):
    def command(*commands):
        settings = ["set debuginfod enabled off", "set remotetimeout 60", "set confirm off"]
        settings.append("set debug-file-directory")  # libc's is large
        if not machine.is_host:  # fetching libraries from there is slow
            settings.append(f"set sysroot {machine.parts.system / 'root'}")
        argv = ["gdb" if machine.is_host else "gdb-multiarch", "-nx", "-batch", program]
        argv += [word for setting in settings for word in ("-iex", setting)]
        return argv + [word for each in commands for word in ("-ex", each)]

    return command


@pytest.fixture
def gdb(gdb_command):
    def run(*commands):
        output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "errors": "replace"}
        text = subprocess.run(gdb_command(*commands), stdin=subprocess.DEVNULL, **output).stdout
        print(text)
        return text

    return run


@pytest.fixture
def remote(server, program):
    return lambda *words: "target remote | exec " + shlex.join(server("stdio", program, *words))


def assert_in_order(text, *patterns):
    at = 0
    for pattern in patterns:
        found = re.compile(pattern).search(text, at)
        assert found, f"no {pattern} after:\n{text[:at][-300:]}"
        at = found.end()


def test_a_whole_run(machine, gdb, remote):
    text = gdb(
        *(remote(), "break bump if value == 50", "continue", "backtrace", "print twice(1.25)"),
        *("print own", "delete", "watch counter", "continue", "continue", "monitor slots"),
        *(
            "delete",
            "awatch flag",
            "continue",
            "delete",
            "break worker",
            "continue",
            "next",
            "print own",
        ),
        *("info threads", "thread 1", "print own", "info sharedlibrary", "info all-registers"),
        "continue",
    )
    assert_in_order(
        text,
        *(r"bump \(value=50\)", r"#2 .* main", r"= 2\.5", "= 7", "Hardware watchpoint"),
        *("Old value = 49\nNew value = 50", "Old value = 50\nNew value = 51"),
        *(r"access \(read/write\) watchpoint 3: flag\s+Value = 0", "IN THE THREAD", "= 9"),
        *(r'2 +Thread \S+ "debuggee"', "= 7", "libc.so", "exited with code 03"),
    )
    assert not machine.has_slots or "1 hardware slot" in text
    assert "unavailable" not in text and "Could not fetch" not in text


@pytest.mark.parametrize("non_stop", ["off", "on"])
def test_watchpoints_tell_each_access_and_no_other(machine, gdb, remote, non_stop):
    if not machine.is_host and machine.arch != "riscv64":
        pytest.skip("takes three exact slots, and one store that trips two of them")
    text = gdb(
        *(f"set non-stop {non_stop}", remote("touch"), "break touch", "continue", "rwatch flag"),
        *("continue", "delete", "watch pair.left", "watch pair.right", "watch pattern[0]"),
        *["continue"] * 5,
    )
    assert "READS" in text.split("Value = 0")[1].splitlines()[2]
    changes = re.findall(r"pair\.(\w+)\s+Old value = \d\nNew value = (\d)", text)
    assert sorted(changes[:2]) == [("left", "1"), ("right", "1")]
    assert changes[2:] == [("left", "2"), ("right", "2")] and "exited normally" in text


def test_a_gdb_that_does_without_extensions(on_host, gdb, remote):
    text = gdb(
        *("set remote Z-packet off", "set remote multiprocess-feature-packet off", remote()),
        *("break bump", "continue", "continue", "kill"),
    )
    assert_in_order(text, r"bump \(value=1\)", r"bump \(value=2\)", "killed")


def test_x86_registers_keep_what_is_written(machine, gdb, remote):
    if machine.arch not in ("x86_64", "i386"):
        pytest.skip("names x86 registers")
    wide = "$ymm7.v8_int32[6]" if " avx " in machine.read("/proc/cpuinfo") else "$xmm7.v4_int32[1]"
    names = [wide, "$xmm6.v4_int32[3]", "$st1", "$ecx"]
    text = gdb(
        *(remote(), "break bump", "continue"),
        *(f"set {name} = {70 + i}" for i, name in enumerate(names)),
        "maintenance flush register-cache",
        *(f"print {name}" for name in names),
        "print/x $ftag",
    )
    assert_in_order(text, "= 70", "= 71", "= 72", "= 73", "= 0xffff")


def test_a_gdb_that_reads_no_xml(on_x86_host, gdb, remote):
    blind = ("set remote supported-packets-packet off", "set remote read-aux-vector-packet on")
    text = gdb(
        *blind,
        remote(),
        "break twice",
        "break count",
        "continue",
        "print twice(1.25)",
        "print $xmm0.v2_double[0]",
    )
    assert_in_order(text, "count", r"twice \(x=1.25\)", r"= 1\.25")


def test_memory_and_files(gdb, remote, program, tmp_path):
    wanted = bytes((i if i // 7 % 3 else i // 100) % 256 for i in range(300000))
    (tmp_path / "new").write_bytes(wanted[::-1])
    text = gdb(
        *(remote(), "set max-value-size unlimited", "break count", "continue"),
        *(f"dump value {tmp_path}/before pattern", f"restore {tmp_path}/new binary pattern"),
        f"dump value {tmp_path}/after pattern",
        *(f"remote put {tmp_path}/new {tmp_path}/put", f"remote get {program} {tmp_path}/got"),
        f"remote delete {tmp_path}/new",
        *("set pattern[299998] = 1", "set pattern[299999] = 77", "set pattern[299997] = 99"),
        "find /b &pattern[0], +300000, 99, 1, 77",
    )
    assert_in_order(text, r"<pattern\+299997>\s+1 pattern found")
    assert (tmp_path / "before").read_bytes() == wanted
    assert (tmp_path / "after").read_bytes() == (tmp_path / "put").read_bytes() == wanted[::-1]
    assert (tmp_path / "got").read_bytes() == program.read_bytes()
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize("name", [b"\xc3\xa9<&'", b"latin\xe9"])
def test_a_library_with_an_odd_name(on_host, gdb, server, program, compile_program, tmp_path, name):
    library = tmp_path / os.fsdecode(name)
    shutil.copy(compile_program("ide/tax.c", "-O0", "-shared", "-fPIC"), library)
    command = server("--wrapper", "env", f"LD_PRELOAD={library}", "--", "-", program)
    text = gdb(f"target remote | exec {shlex.join(command)}", "tbreak main", "cont", "break tax")
    assert re.search("Breakpoint 2 at .*tax.c", text)


@pytest.mark.parametrize("resume, status", [("continue", "with code 01"), ("signal 0", "normally")])
def test_signals(gdb, remote, resume, status):
    assert_in_order(gdb(remote("signal"), "continue", resume), "SIGUSR1", f"exited {status}")


@pytest.mark.parametrize("kind", ["fork", "vfork"])
def test_children(gdb, remote, kind):
    start = (remote(kind), "break bump")
    assert_in_order(gdb(*start, "continue", "continue"), r"value=-2\)", "exited with code 015")
    text = gdb(*start, "set follow-fork-mode child", "continue", "delete", "continue")
    assert_in_order(text, "executing new program", r"value=1\)", "exited with code 03")


@pytest.mark.parametrize("padding", [0, 20], ids=["for the kernel", "too long for it"])
def test_false_conditions_never_reach_gdb(gdb, remote, padding):
    conditions = ["value == 990 || (value > 994 && counter % 7 == ~-7)", "-value / 3 == -333"]
    conditions[0] += " || value == -5" * padding
    text = gdb(
        *(remote(), "break count", "continue", *(f"break bump if {c}" for c in conditions)),
        *("set debug remote 1", "continue", "continue"),
    )
    assert_in_order(text, r"value=990\)", r"value=999\)")
    assert text.count("swbreak:") < 10


def test_next_runs_through_a_loop(on_host, gdb, remote):
    """Stepping its billion instructions would take hours."""
    text = gdb(remote("loop"), "break loop", "continue", "next 3", "print spins", "continue")
    assert_in_order(text, "AFTER THE LOOP", "= 100000000", "exited normally")


def test_a_watchpoint_ends_a_step_through_a_loop(gdb, remote):
    text = gdb(
        *(remote("loop"), "break loop", "continue", "next", "watch spins", "next", "print i"),
        *("set var i = 199999990", "delete", "next", "kill"),
    )
    assert_in_order(text, "New value = 1", "= 1", "several rows")


def test_non_stop(gdb, remote):
    overtaken = "python while int(gdb.parse_and_eval('spins == $before')): pass"
    text = gdb(
        *("set non-stop on", remote("beside"), "break bump", "continue", "info threads"),
        *("set $before = spins", overtaken, "continue", "next", "set $before = spins", overtaken),
        *("delete", "watch counter", "continue", "delete", "continue"),
    )
    assert_in_order(
        text,
        *(r"bump \(value=1\)", r"2 +Thread .*\(running\)", r"bump \(value=2\)"),
        *("Old value = 2\nNew value = 3", "exited normally"),
    )


def test_extended_mode_runs_twice(gdb, server, program):
    text = gdb(
        "target extended-remote | exec " + shlex.join(server("--multi", "-")),
        *("set remote exec-file /no/such", "run", f"set remote exec-file {program}"),
        *("set environment GREETING é $x", "run wait 'two words'", "run count"),
    )
    assert_in_order(text, "/no/such: No such file", r"ready 3 é \$x", "exited with code 03")


def test_plugin(on_host, gdb):
    text = gdb(
        *(f"source {PLUGIN}", "debugd slots", "break bump", "debugd run count", "delete"),
        *("debugd watch countr", "debugd watch counter if new == 500", "debugd slots", "continue"),
        *("print counter", "debugd delete 1", "set $p = &counter", "debugd log *$p if new > 999"),
        *("up", "debugd watch local", "continue", "continue"),
    )
    assert_in_order(
        text,
        *(
            "Use `debugd run`",
            "did you mean .*counter",
            r"1 +watch +counter if new == 500 \(\d bytes",
        ),
        *("counter: 499 -> 500", r"stopped\.", "= 500", "log 2: counter: 999 -> 1000"),
        *(r"bump at debuggee.c:\d+\s+count at", "local: 0 -> 5", "exited with code 03"),
    )


def test_plugin_watches_outlast_a_run(on_host, gdb):
    text = gdb(
        *(f"source {PLUGIN}", "debugd watch ledger->total", "debugd log --at count local"),
        *("debugd watch counter if new == 7", "debugd run loop", "print spins", "debugd run count"),
        *(
            "up",
            "debugd watch i",
            "debugd run count",
            "debugd slots",
            "debugd delete 3",
            "debugd delete 4",
            "continue",
        ),
    )
    assert_in_order(
        text,
        *("no program runs yet", "ledger->total: 0 -> 100000000", "= 100000000", "counter: 6 -> 7"),
        *("debugd 4: i", r"watch 4: i: 1 -> 2", r"3 +watch +counter .*\n4 +watch +i "),
        r"local: 0 -> 5",
    )


def test_plugin_runs_as_gdb_does(on_host, gdb_command, tmp_path):
    (tmp_path / "in put").write_text("from a file\n")
    commands = [f"source {PLUGIN}", "debugd run wait", f"cd {tmp_path}", f"set cwd {tmp_path}"]
    commands += ["debugd run wait '*' $((1 + 1)) <'in put' >out", "shell cat out; rm out", "run"]
    commands += ["shell cat out", "run wait a b c"]
    done = subprocess.run(gdb_command(*commands), input="typed\n", capture_output=True, text=True)
    again = ("ready 4 \nfrom a file", "ready 4 \nfrom a file")
    assert_in_order(done.stdout, "ready 2 \ntyped", *again, "ready 5")


@contextmanager
def echoing(machine, program):
    with subprocess.Popen(machine.command([program, "wait"]), **PIPES) as process:
        assert process.stdout.readline().startswith("ready")
        try:
            yield process
        finally:
            process.kill()


def assert_unharmed(machine, process):
    status = f"/proc/{machine.pid(process)}/status"
    while "TracerPid:\t0" not in machine.read(status):
        pass
    assert process.communicate("still here")[0] == "still here" and process.returncode == 0


@pytest.mark.parametrize("end", ["detach", "shell kill -9 $PPID"])
def test_an_attached_process_outlives_gdb(machine, gdb, server, program, end):
    with echoing(machine, program) as process:
        target = shlex.join(server("--attach", "stdio", machine.pid(process)))
        text = gdb(
            *(f"target remote | exec {target}", "set breakpoint always-inserted on"),
            *("break bump", "watch counter", "backtrace", end),
        )
        assert_in_order(text, "Hardware watchpoint", "main")
        assert_unharmed(machine, process)


def test_plugin_attaches(on_host, machine, gdb, program):
    with echoing(machine, program) as process:
        text = gdb(f"source {PLUGIN}", f"debugd attach {process.pid}", "debugd watch counter")
        assert "1 hardware slot" in text
        assert_unharmed(machine, process)


@contextmanager
def listening(argv):
    with subprocess.Popen(argv, stderr=subprocess.PIPE, **PIPES) as process:
        process.said = ""
        while not (found := re.search(r"Listening on (?:port )?(.*)", process.said)):
            line = process.stderr.readline()
            assert line, process.said
            process.said += line
        process.place = found[1]
        try:
            yield process
        finally:
            process.terminate()


def test_ctrl_c_and_reconnecting(on_host, server, gdb, gdb_command, program):
    with listening(server(":0", program, "spin")) as process:
        assert "Only this machine" in process.said
        assert f"0100007F:{int(process.place):04X}" in open("/proc/net/tcp").read()
        process.stdin.close()
        target = f"target remote 127.0.0.1:{process.place}"
        commands = gdb_command(target, "continue", "print spins >= 0", "disconnect")
        with subprocess.Popen(commands, **PIPES) as first:
            assert process.stdout.readline().startswith("ready")
            first.send_signal(signal.SIGINT)
            assert_in_order(first.communicate()[0], "SIGINT", "= 1")
        assert "exited normally" in gdb(target, "set var flag = 1", "continue")
        assert process.wait() == 0


def test_lldb(on_host, machine, server, program):
    if machine.arch == "i386":
        pytest.skip("lldb's calls into an i386 program do not work")
    lldb = shutil.which("lldb-19")
    assert lldb, "install lldb-19"
    with listening(server("--once", ":0", program)) as process:
        commands = [
            *(f"gdb-remote 127.0.0.1:{process.place}", "breakpoint set -n bump", "continue", "bt"),
            *("breakpoint delete 1", "expression twice(1.25)", "watchpoint set variable counter"),
            *("continue", "continue", "watchpoint delete 1", "thread step-inst"),
            *("breakpoint set -n worker", "continue", "thread list", "next", "p own"),
            *(
                "memory write &pattern 0x45 0x30 0x31 0x2a 0xa 0xa 0xa 0xa",
                "settings set target.process.disable-memory-cache true",
            ),
            "memory read --size 1 --count 3 &pattern",
            "memory read --size 1 --count 8 &pattern",
            *("process plugin packet monitor log counter if new < 0", "continue"),
        ]
        argv = [lldb, "-x", "-b", program, *(word for each in commands for word in ("-o", each))]
        text = subprocess.run(argv, capture_output=True, text=True).stdout
    print(text)
    assert_in_order(
        text,
        *(r"bump\(value=1\)", "`main", r"libc\.so\.6`", r"= 2\.5", "new value: 1", "new value: 2"),
        *(
            "instruction step",
            "thread #1.*name = 'debuggee'",
            "thread #2.*worker",
            "IN THE THREAD",
            r"\(int\) 9",
            "45 30 31",
            "45 30 31 2a 0a 0a 0a 0a",
        ),
        *("counter: 1000 -> -1", "exited with status = 3"),
    )


@pytest.fixture
def ask(on_host, server, program, tmp_path):
    with listening(server(tmp_path / "sock et", program)) as process:
        assert os.stat(process.place).st_mode & 0o077 == 0
        link = socket.socket(socket.AF_UNIX)
        link.connect(process.place)

        def ask(data, error=0):
            link.sendall(b"$%s#%02x" % (data, (sum(data) + error) % 256))
            reply = b""
            while reply != b"-" and not re.search(b"#..$", reply):
                reply += link.recv(1)
            return reply.lstrip(b"+$")[:-3] or reply

        yield ask
        link.close()


def test_lldb_20_is_not_taken_for_gdb(ask):
    assert ask(b"QStartNoAckMode") == b"OK"
    offers = b"xmlRegisters=i386,arm,mips,arc;multiprocess+;fork-events+;swbreak+;hwbreak+"
    assert b"fork-events" not in ask(b"qSupported:" + offers)
    assert b"threads:" in ask(b"?")


def test_continuing_from_an_address(ask):
    assert ask(b"c10").startswith(b"T0b")


def test_bad_packets_get_an_error(ask, program):
    assert ask(b"g", error=1) == b"-"
    assert b"QNonStop+" in ask(b"qSupported:swbreak+")
    assert ask(b"QStartNoAckMode") == b"OK"
    assert ask(b"g", error=1) == ask(b"M" + b"0" * 500000) == b"E01"
    for packet in (
        b"m m0,8 m1,-1 m11111111111111111,1 M0,2:00 X0,1:} p9999 P0=0 Gzz Z2,0 Z2,1000,0 "
        b"Z0,0,1 Z0,0,1;X9,27 vCont;q vCont;c:p1.1 vCont;Cfff Hgp1.1 T qRcmd,0 vKill;1 vRun;z "
        b"qXfer:features:read:../x:0,1 QPassSignals:x qGetTLSAddr: vCont;t QNonStop:2 "
        b"qSearch:memory:0;8; qSearch:memory:0;8;x"
    ).split():
        assert ask(packet) == b"E01", packet
    assert ask(b"vFile:pread:4,1,0") == ask(b"vFile:close:4") == b"F-1,9"
    assert ask(b"vMustReplyEmpty") == ask(b"") == b"$#00"
    assert ask(b"vFile:readlink:" + b"/".hex().encode()) == b"F-1,16"
    piece = ask(b"qXfer:exec-file:read::1,3")
    assert piece == b"m" + os.fsencode(program.resolve())[1:4]
    assert b"multiprocess+" in ask(b"qSupported:multiprocess+")
    assert b"multiprocess+" not in ask(b"qSupported")
    assert b"error-message+" in ask(b"qSupported:swbreak+;error-message+")
    assert ask(b"m8,8") == b"E.the memory at 0x8 cannot be read"
    assert ask(b"vCont;c") == b"W03"


@pytest.mark.parametrize(
    "words, status, message",
    [
        ([], 2, "name a connection"),
        ([":1"], 2, "name a program"),
        (["2345", "true"], 1, "2345 is no connection"),
        ([":99999", "true"], 1, "no port number"),
        (["-", "/no/such"], 1, "No such file"),
        (["--attach", "-", "4194303"], 1, "4194303"),
        (["--disable-packet=q", "-", "true"], 2, "q is none of"),
        (["fd:0", "true"], 1, "no socket that listens"),
        (["--startup-with-shell", "--disable-packet=T,threads", "-", "true"], 0, "created"),
        (["--version"], 0, "debugd-gdbserver"),
        (["--wrapper", "env", "A=b", "--", "-", "true"], 0, "Process true created"),
    ],
)
def test_command_line(on_host, server, words, status, message):
    done = subprocess.run(server(*words), input="", capture_output=True, text=True)
    assert done.returncode == status and message in done.stdout + done.stderr
