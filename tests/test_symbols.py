"""Symbols, lines and locations, from what real compilers and linkers make."""

import http.server
import os
import random
import re
import shutil
import subprocess
import threading
from pathlib import Path

import pytest

from support import build
from support.ctl import line_of
from support.symbols import holds_run, probe, probed, waiting

SOURCE = build.PROGRAMS / "names.c"
OTHER = build.PROGRAMS / "names_other.c"
CHAIN = ["inner", "middle", "outer", "main"]


@pytest.fixture(autouse=True)
def offline(on_host, monkeypatch):
    monkeypatch.delenv("DEBUGINFOD_URLS", raising=False)


@pytest.fixture
def names(compile_program):
    return compile_program("names.c", OTHER)


def run(*argv, **options):
    return subprocess.run(argv, check=True, capture_output=True, text=True, **options).stdout


def assert_full_stack(ask):
    stack = ask("stack")
    ours = [frame for frame in stack["frames"] if frame["function"] in CHAIN]
    assert stack["complete"]
    assert [(f["function"], f["inlined"]) for f in ours] == [(n, n == "inner") for n in CHAIN]
    assert [f["line"] for f in ours[:3]] == [
        line_of(SOURCE, m) for m in ("WAITS", "S INNER", "S MIDDLE")
    ]
    assert {frame["file"] for frame in ours} == {str(SOURCE)}


@pytest.mark.parametrize(
    "compiler, flags",
    [
        ("gcc", "-O0 -gdwarf-4 -no-pie"),
        ("gcc", "-gdwarf-5 -gz"),
        ("gcc", "-flto"),
        ("gcc", "-gsplit-dwarf"),
        ("gcc", "-gsplit-dwarf -gdwarf-4"),
        ("gcc", "-static -Wl,--gc-sections -ffunction-sections"),
        ("gcc", "-fno-asynchronous-unwind-tables"),
        ("gcc", "-gdwarf-2 -gz=zlib-gnu -fuse-ld=gold"),
        ("gcc", "-gdwarf-3 -static-pie"),
        ("gcc", "-gdwarf64"),
        ("clang", "-O0 -gdwarf-5"),
        ("clang", "-gdwarf-4"),
        ("clang", "-gdwarf-5 -ffunction-sections"),
    ],
)
def test_frames_and_locations(compile_program, compiler, flags):
    with probed(compile_program("names.c", OTHER, *flags.split(), compiler=compiler)) as ask:
        assert_full_stack(ask)
        assert ask("find", "counter")["address"] == ask.addresses["counter"]
        assert [place[-1]["function"] for place in ask("locate", "middle")] == ["middle"]
        for spelling in "names.c:middle", "middle()", "middle(int)":
            assert ask("locate", spelling) == ask("locate", "middle")
        assert ask("locate", "inner(int n)") == ask("locate", "inner")
        assert ask("locate", "names.c:25:5:") == ask("locate", "names.c:25")
        for location in ("inner", f"names.c:{line_of(SOURCE, 'WAITS')}"):
            copies = [place[-1]["function"] for place in ask("locate", location)]
            assert sorted(copies) == ["middle", "outer"]


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_discarded_code_has_no_lines(compile_program, compiler):
    flags = ["-O0", "-ffunction-sections", "-Wl,--gc-sections"]
    with probed(compile_program("discarded.c", *flags, compiler=compiler)) as ask:
        main, first = ask("find", "main"), line_of("discarded.c", "FIRST")
        places = [ask("frames", main["address"] + at) for at in range(main["size"])]
        assert {frame["line"] for [frame] in places} == {first - 1, *range(first, first + 5)} - (
            {first + 4} if compiler == "clang" else set()
        )
        assert "no function" in ask("locate", "only_in_unused")["error"]


def test_names_resolve_as_the_program_sees_them(names):
    with probed(names) as ask:
        for name, wanted in [
            (" counter ", "counter"),
            ("names.c:limit", "limit"),
            ("names_other.c:limit", "other_limit"),
            ("optind", "optind"),
            ("libc.so.6:optind", "optind"),
            ("libc:_environ", "environ"),
        ]:
            assert ask("find", name)["address"] == ask.addresses[wanted], name
        assert ask("symbol", ask.addresses["counter"] + 23)["name"] == "counter"
        assert ask("modules")[0] == str(names)
        assert [place[0]["pc"] for place in ask("locate", "strlen")] == [ask.addresses["strlen"]]
        assert ask("locate", "0X1f")[0][0]["pc"] == 0x1F


def test_refusals_name_the_way_out(names):
    with probed(names) as ask:
        assert re.search("names.c:limit .* or names_other.c:limit", ask("find", "limit")["error"])
        assert "did you mean counter" in ask("find", "conuter")["error"]
        assert "did you mean middle" in ask("locate", "midle")["error"]
        assert "in no function" in ask("locate", f"names.c:{line_of(SOURCE, 'BETWEEN')}")["error"]
        assert "no code at line 999" in ask("locate", "names.c:999")["error"]
        assert "not a line number" in ask("locate", "names.c:0")["error"]
        assert "not an address" in ask("locate", "0xzz")["error"]
        assert ask("find", "of_a_later_library")["may_come_later"]


def test_unoptimised_function_is_entered_past_its_prologue(compile_program):
    with probed(compile_program("names.c", OTHER, "-O0", "-gdwarf-4", "-no-pie")) as ask:
        [[place]] = ask("locate", "outer")
        assert place["line"] == line_of(SOURCE, "CALLS MIDDLE")
        [[place]] = ask("locate", f"programs/names.c:{line_of(SOURCE, 'NO CODE')}")
        assert place["line"] == line_of(SOURCE, "CALLS MIDDLE")


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_cxx_names(compile_program, compiler):
    with probed(compile_program("names.cc", compiler=compiler)) as ask:
        chain = ["net::Pool::take<long>", "net::(anonymous namespace)::drain", "main"]
        assert holds_run(ask.functions(), chain)
        for name in ("net::Pool::limit", "::net::Pool::limit", "_ZN3net4Pool5limitE"):
            assert ask("find", name)["address"] == ask.addresses["limit"]
        for location, count in [("net::Pool::take", 2), ("net::Pool::take<char>", 1)]:
            assert len(ask("locate", location)) == count
        assert ask("locate", "drain") == ask("locate", "net::drain") != []


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_cxx_functions_as_in_source(ctl, compile_program, compiler):
    program = compile_program("expressions/library.cc", "-O0", compiler=compiler)
    for location, count in [
        ("Both::grow", 2),
        ("app::Both::grow(int)", 1),
        ("grow(const char *, unsigned long int)", 1),
        ("app::Both::operator <", 1),
    ]:
        [armed] = ctl.json("break", location, "--", program).all("armed")
        assert len(armed.get("addresses") or [armed["address"]]) == count, location
    assert "no function ::grow" in ctl.run("break", "::grow", "--", program).messages


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_redirected_calls_count_once(ctl, compile_program, compiler):
    program = compile_program("redirected.cc", "-D_FORTIFY_SOURCE=2", compiler=compiler)
    # For clang, newer headers make printf an inline function that calls vprintf.
    for location in "sscanf", "libc:printf" if compiler == "g++" else "printf", "Both::count":
        assert len(ctl.json("break", location, "--", program).hits) == 1, location
    assert not ctl.json("watch", "number", "--ignore", "sscanf", "--", program).hits


def test_rust_names(compile_program):
    mangled = {"old": "_ZN4pool5LIMIT17h0123456789abcdefE", "new": "_RNvCs1234_4pool5COUNT"}
    flags = [f"-Dcounter={mangled['old']}", f"-Dmiddle={mangled['new']}"]
    with probed(compile_program("names.c", OTHER, "-g0", *flags)) as ask:
        assert ask("find", "pool::LIMIT")["address"] == ask.addresses["counter"]
        assert "pool::COUNT" in ask.functions()


def split_off(program, directory, *options):
    copy, debug = directory / "names", directory / "names.debug"
    run("objcopy", "--only-keep-debug", *options, program, debug)
    run("objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", program, copy)
    return copy, debug


@pytest.mark.parametrize("compression", ["zlib", "zstd"])
@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_debuglink(compile_program, tmp_path, compression, build_id):
    program = compile_program("names.c", OTHER, f"-Wl,--build-id={build_id}")
    copy, debug = split_off(program, tmp_path, f"--compress-debug-sections={compression}")
    with probed(copy) as ask:
        assert_full_stack(ask)
        assert ask("find", "names.c:limit")["address"] == ask.addresses["limit"]

    other = compile_program("names.c", OTHER, "-O0", "-gdwarf-4", "-no-pie")
    run("objcopy", "--only-keep-debug", other, debug)
    with probed(copy) as ask:
        assert "middle" not in ask.functions()
        assert "has no debug info; build it with -g" in ask("locate", "names.c:20")["error"]


def test_dwz(names, tmp_path):
    copies = [shutil.copy(names, tmp_path / name) for name in "ab"]
    run("dwz", "-m", tmp_path / "common", *copies)
    with probed(copies[0]) as ask:
        assert_full_stack(ask)
    (tmp_path / "common").unlink()
    with probed(copies[0]) as ask:
        assert holds_run(ask.functions(), CHAIN[1:])
        assert "common, which is missing" in ask("locate", "names.c:20")["error"]

    copies = [shutil.copy(names, tmp_path / name) for name in "ab"]
    run("dwz", "--dwarf-5", "-m", tmp_path / "common", *copies)
    with probed(copies[0]) as ask:
        assert "dwz --dwarf-5" in ask("locate", "names.c:20")["error"]


def test_debuginfod_is_asked_only_when_set_up(names, tmp_path):
    copy, debug = split_off(names, tmp_path)
    contents, asked = debug.read_bytes(), []
    debug.unlink()
    build_id = re.search(r"Build ID: (\w+)", run("readelf", "-n", copy))[1]

    class Server(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            found = self.path == f"/buildid/{build_id}/debuginfo"
            self.send_response(200 if found else 404)
            self.end_headers()
            self.wfile.write(contents if found else b"")

    with http.server.HTTPServer(("127.0.0.1", 0), Server) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        env = {"DEBUGINFOD_CACHE_PATH": str(tmp_path / "cache")}
        try:
            with probed(copy, env=env) as ask:
                assert "middle" not in ask.functions() and not asked
            env["DEBUGINFOD_URLS"] = f"http://127.0.0.1:{server.server_port}"
            with probed(copy, env=env) as ask:
                assert_full_stack(ask)
        finally:
            server.shutdown()


def test_missing_debug_info_names_the_package():
    with probed("/bin/bash", "-c", "echo ready=1; read") as ask:
        assert "install bash-dbgsym" in ask("find", "a_static_of_bash")["error"]


def test_replaced_program(names, tmp_path):
    copy = shutil.copy(names, tmp_path / "nämes with spaces")
    with waiting(copy) as process:
        os.unlink(copy)
        shutil.copy("/bin/true", copy)
        with probe(process.pid) as ask:
            assert_full_stack(ask)
            assert ask("modules")[0] == str(copy)


def test_deleted_library(compile_program, tmp_path):
    library = compile_program("names.c", OTHER, "-shared", "-fPIC")
    copy = shutil.copy(library, tmp_path / "libnames.so")
    run("gcc", copy, "-o", tmp_path / "program")
    with waiting(tmp_path / "program") as process:
        os.unlink(copy)
        with probe(process.pid) as ask:
            assert holds_run(ask.functions(), CHAIN[1:]) and ask("stack")["complete"]
            assert ask("find", "counter")["address"] == process.addresses["counter"]


def test_names_outlive_the_target(names):
    with waiting(names) as process, probe(process.pid) as ask:
        process.kill()
        process.wait()
        assert ask("reload") == 0
        assert ask("frames", process.addresses["middle"])[-1]["function"] == "middle"


def in_container(script):
    """Its last command replaces the shell, and is the only child of the returned command."""
    command = ["unshare", "--map-root-user", "--mount", "--pid", "--kill-child", "sh", "-ec"]
    if subprocess.run([*command, "mount -t tmpfs none /tmp"]).returncode:
        pytest.skip("user namespaces are not allowed here")
    return waiting(*command, script)


def child_of(process):
    return Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().strip()


def test_container_with_debug_file_by_build_id(names, tmp_path):
    copy, debug = split_off(names, tmp_path)
    build_id = re.search(r"Build ID: (\w+)", run("readelf", "-n", copy))[1]
    folder = f"/usr/lib/debug/.build-id/{build_id[:2]}"
    script = f"""mount -t tmpfs none /usr/lib/debug; mkdir -p {folder}
        mv {debug} {folder}/{build_id[2:]}.debug
        mount --bind {copy} /usr/bin/true; exec /usr/bin/true"""
    with in_container(script) as process, probe(child_of(process)) as ask:
        while not holds_run(ask.functions(), CHAIN):
            assert "main" in ask.functions()
        assert_full_stack(ask)
        assert ask("modules")[0] == "/usr/bin/true"


def test_generated_code_in_a_container(compile_program, machine):
    if machine.arch != "x86_64":
        pytest.skip("the program generates x86-64 code")
    program = compile_program("generated_code.c")
    script = f"cd {program.parent}; mount -t tmpfs none /tmp; exec ./{program.name}"
    with in_container(script) as process, probe(child_of(process)) as ask:
        assert holds_run(ask.functions(), ["wait_here", "JS:*hot file.js:3", "main"])
        assert ask("stack")["complete"]


def section_ranges(path):
    rows = re.findall(r"\] (\.\S+) +\S+ +\w+ (\w{6,}) (\w{6,})", run("readelf", "-SW", path))
    return [(int(at, 16), int(size, 16)) for name, at, size in rows if name != ".bss"]


@pytest.mark.parametrize("flags", ["-Wa,--gsframe", "-gz -gdwarf-4"])
def test_damaged_files_never_crash_us(compile_program, tmp_path, flags):
    program = compile_program("names.c", OTHER, *flags.split())
    whole, chance = program.read_bytes(), random.Random(flags)
    ranges = [(0, 800), (len(whole) - 2500, 2500), *section_ranges(program)]
    questions = "stack auto\nstack sframe\nstack fp\nfind counter\nlocate inner\n"
    questions += "locate names.c:20\nlocate strlen\n"
    with waiting(program) as process:
        run("gcore", "-o", tmp_path / "core", str(process.pid))
    core = tmp_path / f"core.{process.pid}"
    for trial in range(int(os.environ.get("MUTATIONS", 60))):
        damaged = bytearray(whole)
        for start, size in chance.sample(ranges, 4):
            for _ in range(chance.randint(1, 6) if size else 0):
                byte = chance.choice([0, 0x7F, 0x80, 0xFF, chance.randrange(256)])
                damaged[start + chance.randrange(size)] = byte
        cut = chance.randrange(len(whole)) if trial % 10 == 0 else len(whole)
        (tmp_path / "damaged").write_bytes(damaged[:cut])
        argv = [build.TOOLS / "symbols", f"core:{core}:{tmp_path}/damaged"]
        env = {"DEBUGD_SYSROOT": str(tmp_path), "ASAN_OPTIONS": "detect_leaks=0"}
        done = subprocess.run(argv, input=questions, env=env, capture_output=True, text=True)
        assert done.returncode == 0, f"trial {trial}: {done.stderr}"
