"""Finding the right symbols and debug info when they are not simply in the program's file."""

import contextlib
import http.server
import lzma
import os
import re
import shutil
import signal
import subprocess
import threading

import pytest

from support.build import PROGRAMS
from support.ctl import changes, functions
from support.editor import Editor

SOURCES = PROGRAMS / "debug_files"
BOTH = [SOURCES / "main.c", SOURCES / "counters.c"]


@pytest.fixture(autouse=True)
def offline(on_host, monkeypatch):
    monkeypatch.delenv("DEBUGINFOD_URLS", raising=False)


def run(*argv, **options):
    return subprocess.run(argv, check=True, capture_output=True, text=True, **options).stdout


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_library_overwritten_on_overlayfs(ctl, tmp_path, build_id):
    for name in "lower", "upper", "work", "merged":
        (tmp_path / name).mkdir()
    flags = ["-g", "-shared", "-fPIC", f"-Wl,--build-id={build_id}", SOURCES / "counters.c"]
    run("gcc", *flags, "-o", tmp_path / "lower/libcounters.so")
    run("gcc", *flags, "-DSWAPPED", "-o", tmp_path / "other.so")
    run("gcc", SOURCES / "main.c", "-Llower", "-lcounters", "-o", "main", cwd=tmp_path)
    mount = f"""cd '{tmp_path}'
        mount -t overlay -o lowerdir=lower,upperdir=upper,workdir=work none merged"""
    unshare = ["unshare", "--mount", *(["--map-root-user"] if os.geteuid() else []), "sh", "-ec"]
    if subprocess.run([*unshare, mount]).returncode:
        pytest.skip("overlayfs cannot be mounted here")

    script = f"{mount}; LD_LIBRARY_PATH=$PWD/merged exec ./main wait"
    target = ctl.waiting(*unshare, script)
    shutil.copyfile(tmp_path / "other.so", f"/proc/{target.pid}/cwd/merged/libcounters.so")
    hidden = ctl.start("--json", "break", "store", "-p", str(target.pid))
    hidden.process.stdout.readline()
    watch = ctl.start("--json", "watch", "first", "-p", str(target.pid))
    watch.await_event("armed")
    target.go()
    assert changes(watch.finish().hits) == [("1", "10")]
    assert "libcounters.so has been replaced" in hidden.finish().messages


def with_embedded_symbols(program, directory, pack=lzma.compress):
    """Strips it as Fedora does, which keeps the functions that are not exported."""
    small, stripped = directory / "small", directory / "stripped"
    run("objcopy", "--only-keep-debug", program, small)
    run("objcopy", "--strip-all", "--keep-symbol=store", "--keep-symbol=main", small)
    small.write_bytes(pack(small.read_bytes()))
    run("objcopy", "--strip-all", f"--add-section=.gnu_debugdata={small}", program, stripped)
    return stripped


def test_symbols_in_gnu_debugdata(ctl, compile_program, tmp_path):
    program = compile_program(*BOTH, "-O0", "-Wl,--export-dynamic-symbol=count")
    hits = ctl.json("break", "store", "--", with_embedded_symbols(program, tmp_path)).hits
    assert [functions(hit)[:3] for hit in hits] == [["store", "count", "main"]] * 2

    damaged = with_embedded_symbols(program, tmp_path, lambda data: lzma.compress(data)[:-40])
    assert "no function store" in ctl.run("break", "store", "--", damaged).messages


@pytest.mark.parametrize(
    "build",
    [
        "gcc -gsplit-dwarf -fdebug-prefix-map={}=.",
        "gcc -gsplit-dwarf -gdwarf-4 -gz -fdebug-prefix-map={}=/nowhere",
        "clang -gsplit-dwarf=single",
        "clang -gsplit-dwarf=single -gdwarf-4 -fdebug-prefix-map={}=.",
    ],
)
def test_split_dwarf(ctl, tmp_path, build):
    compiler = build.format(tmp_path).split()
    for name in "obj", "bin/obj":
        (tmp_path / name).mkdir(parents=True)
    for source in BOTH:
        run(*compiler, "-g", "-c", source, "-o", f"obj/{source.stem}.o", cwd=tmp_path)
    run(*compiler, "obj/main.o", "obj/counters.o", "-o", "bin/main", cwd=tmp_path)
    # Files of another build, and FIFOs, come first in the search.
    run(*compiler, "-g", "-c", "-DSWAPPED", BOTH[1], "-o", "bin/obj/counters.o", cwd=tmp_path)
    os.mkfifo(tmp_path / "bin/obj/main.dwo")

    watch = ["watch", "range.high", "--", tmp_path / "bin/main"]
    assert changes(ctl.json(*watch).hits) == [("0", "30")]
    shutil.rmtree(tmp_path / "obj")
    assert "which is missing or of another build" in ctl.run(*watch).messages


class SlowServer(http.server.ThreadingHTTPServer):
    """Has one file, and sends nothing, or only its first half, until `may_finish` is set."""

    def __init__(self, build_id, contents):
        self.may_finish, self.sends_half = threading.Event(), True
        server = self

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_GET(self):
                if self.path != f"/buildid/{build_id}/debuginfo":
                    return self.send_error(404)
                if not server.sends_half:
                    server.may_finish.wait()
                half = len(contents) // 2
                with contextlib.suppress(ConnectionError):
                    self.send_response(200)
                    self.send_header("Content-Length", len(contents))
                    self.end_headers()
                    self.wfile.write(contents[:half])
                    server.may_finish.wait()
                    self.wfile.write(contents[half:])

        super().__init__(("127.0.0.1", 0), Handler)


@pytest.fixture
def server(compile_program, tmp_path, monkeypatch):
    """`server.program` is stripped, and its debug info is on the server."""
    program = compile_program(*BOTH, "-O0", "-Wl,--build-id")
    build_id = re.search(r"Build ID: (\w+)", run("readelf", "-n", program))[1]
    with SlowServer(build_id, program.read_bytes()) as server:
        server.program = tmp_path / "stripped"
        run("objcopy", "--strip-all", program, server.program)
        monkeypatch.setenv("DEBUGINFOD_URLS", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("DEBUGINFOD_CACHE_PATH", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.may_finish.set()
        server.shutdown()


def await_message(running, pattern):
    assert any(re.search(pattern, line) for line in running.process.stderr)


@pytest.mark.timeout(30)
def test_download_shows_its_progress(ctl, server):
    watch = ctl.start("--json", "watch", "range.high", "--", server.program)
    await_message(watch, f"fetching the debug info of {server.program} from http://127.0.0.1")
    await_message(watch, r"received [1-9]\d* of \d+ KiB")
    server.may_finish.set()
    assert changes(watch.finish().hits) == [("0", "30")]
    # It is in the cache now.
    assert "fetch" not in ctl.json("watch", "range.high", "--", server.program).messages


@pytest.mark.timeout(30)
@pytest.mark.parametrize("sends_half", [False, True])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_signal_ends_a_download(ctl, server, sends_half, number):
    server.sends_half = sends_half
    target = ctl.waiting(server.program)
    watch = ctl.start("watch", "range.high", "-p", str(target.pid))
    await_message(watch, "fetching the debug info")
    watch.signal(number)
    assert "the download is cancelled" in watch.finish().messages
    target.go()
    assert target.finish().status == 0

    server.may_finish.set()
    assert len(ctl.json("watch", "range.high", "--", server.program).hits) == 1


@pytest.mark.timeout(30)
def test_an_editor_is_told_of_a_download(machine, server):
    editor = Editor(machine)
    editor.order(command="launch", args={"program": server.program, "stopOnEntry": True})
    editor.order(command="setFunctionBreakpoints", args={"breakpoints": [{"name": "store"}]})
    while "fetching the debug info" not in editor.output("console"):
        editor.event("output")
    server.may_finish.set()
    editor.close()
