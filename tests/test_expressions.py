"""Expressions and values, against what real compilers put in DWARF."""

import json
import os
import random
import re
import shutil
import subprocess

import pytest

from support.build import PROGRAMS, ROOT, TOOLS
from support.expressions import INVALID, NOT_FOUND, UNAVAILABLE, UNSUPPORTED, probed

SOURCES = PROGRAMS / "expressions"
BUILDS = [
    "gcc -O0",
    "gcc -O2",
    "gcc -O1 -gdwarf-4 -no-pie",
    "gcc -O2 -flto",
    "gcc -O0 -gsplit-dwarf",
    "gcc -O0 -gdwarf-4 -fdebug-types-section",
    "clang -O0",
    "clang -O2",
    "clang -O1 -gdwarf-4",
    "clang -O2 -flto",
]


@pytest.fixture(scope="module", autouse=True)
def on_the_host(machine):
    if not machine.is_host:
        pytest.skip("the probe is built for the host")


def build_values(compile_program, build):
    compiler, *flags = build.split()
    return compile_program(SOURCES / "values.c", SOURCES / "other.c", *flags, compiler=compiler)


@pytest.fixture(scope="module", params=BUILDS)
def program(request, compile_program):
    return build_values(compile_program, request.param)


@pytest.fixture(scope="module")
def probe(program):
    with probed(program) as started:
        yield started


@pytest.fixture(scope="module")
def plain(compile_program):
    with probed(build_values(compile_program, "gcc -O0")) as started:
        yield started


OBJECTS = {
    "first.refs": ("long", "1"),
    "first.peer": ("peer_t", '{.port = 80, .host = "alpha"}'),
    " current -> next->peer.port": ("uint16_t", "81"),
    "(*current).peer.host[1]": ("char", "'l'"),
    "current.next.state": ("enum state", "FAILED"),
    "first.fd": ("int", "131073"),
    "first.high": ("short", "2"),
    "first.level": ("unsigned int", "5"),
    "first.delta": ("int", "-3"),
    "first.load": ("double", "2.5"),
    "first.hidden->secret": ("int", "99"),
    "odd.wide": ("uint64_t", str(0xFEDCBA987654321)),
    "odd.after": ("int", "-7"),
    "table": ("int[4]", "{10, 20, 30, 40}"),
    "table[position]": ("int", "30"),
    "*(table + 3)": ("int", "40"),
    "table+4/4": ("int", "20"),
    "table+8": ("int", "30"),
    "table/8": ("", str(20 << 32 | 10)),
    "table+4/3": ("", "140000"),
    "&table[1]": ("int", "20"),
    "grid[1]": ("int[3]", "{4, 5, 6}"),
    "*(short (*)[2])&grid[1][2]": ("short[2]", "{6, 0}"),
    "((struct peer *)&second.peer)->port": ("uint16_t", "81"),
    "((peer_t *)((char *)current + 8))->host": ("char[12]", '"alpha"'),
    "*(uint8_t *)&tiny": ("unsigned char", "128"),
    "packet->data[5]": ("char", "'z'"),
    "text": ("char[16]", r'"a\"b\n\33"'),
    "mode": ("enum mode", "MODE_READ | MODE_APPEND"),
    "ratio": ("float", "0.1"),
    "flag": ("_Bool", "true"),
    "huge": ("uint64_t", "18446744073709551615"),
    "nothing": ("struct conn *", "0x0"),
    "values.c:limit": ("int", "100"),
    "other.c:limit": ("long", "200"),
    "'other.c'::limit": ("long", "200"),
    "inner::calls": ("int", "7"),
    "other.c:calls": ("int", "8"),
    "unique": ("int", "12"),
    "own": ("long", "41"),
    "own_peer.port": ("uint16_t", "443"),
}


def test_objects(probe):
    replies = {text: probe.ask("watch", text) for text in OBJECTS}
    found = {
        text: reply.get("error")
        or (reply["type"].replace("long int", "long").replace("short int", "short"), reply["value"])
        for text, reply in replies.items()
    }
    assert found == OBJECTS
    assert [replies[text]["thread_local"] for text in ("own", "own_peer.port", "flag")] == [1, 1, 0]
    assert replies[" current -> next->peer.port"]["pointers"] == 2
    assert replies["table[position]"]["pointers"] == 1
    assert (replies["first.level"]["size"], replies["first.level"]["bits"]) == (1, 3)


def test_ambiguous_names_list_choices_that_work(probe):
    for name, values in {"limit": {"100", "200"}, "calls": {"7", "8"}}.items():
        reply = probe.ask("watch", name)
        assert reply["code"] == INVALID
        choices = [word.strip(",") for word in reply["error"].split() if ".c:" in word]
        assert {probe.value(choice) for choice in choices} == values, reply


def test_addresses_get_names(probe):
    def named(text, offset, size):
        address = probe.get("watch", text)["address"] + offset
        reply = probe.get("name", f"0X{address:X}/{size}")
        return reply["name"], reply["type"]

    assert named("first.peer.port", 0, 2) == ("first.peer.port", "uint16_t")
    assert named("grid", 16, 4) == ("grid[1][1]", "int")
    assert named("text", 3, 2) == ("text+3", "")
    assert named("table", 0, 16) == ("table", "int[4]")
    assert named("unique", 0, 4) == ("unique", "int")
    assert named("*packet", 0, 4) == (None, "")


def test_a_change_narrows_to_its_member(probe):
    bits = probe.get("watch", "first.level")["address"] - probe.get("watch", "first")["address"]
    changes = [
        probe.get("narrow", text) for text in ("11 1", f"{bits} 2", f"{bits} 16", f"{bits} 3")
    ]
    assert [change["path"] for change in changes] == [".peer.host[1]", ".level", ".delta", ""]
    assert [change["value"] for change in changes[:3]] == ["'m'", "4", "-4"]


CONDITIONS = {
    "first.state": ["new == BUSY", "old != FAILED", "new > FAILED", "mode & MODE_APPEND"],
    "first.delta": ["new == -3", "new < 0", "new < -2.5", "!(new > -2.5)", "new != -3.5"],
    "first.load": ["new > 2", "new <= 2.5", "-new < ratio", "new"],
    "first": ["new.peer.port == 80", "new.next->refs == 2", 'old.peer.host == "alpha"'],
    "current": ["new->level == 5", 'new->name == "first"', 'new->name != "firs"', "new != NULL"],
    "table+4/4": ["new == table[position - 1]", "tid == 4711", "$sp != 0", "own == 41"],
    "tiny": ["!nothing || nothing->refs", 'second.name != ""', "other.c:limit == 200"],
    "table/8": ["new >> 32 == 20", "sizeof(struct peer) == 14", "sizeof new == 8"],
}


def test_conditions(probe):
    for watched, conditions in CONDITIONS.items():
        probe.get("watch", watched)
        for condition in conditions:
            assert probe.holds(condition), condition
            assert probe.holds(f"!({condition})") is False, condition
    assert probe.holds("nothing->refs") is None


def test_locals(program):
    with probed(program) as probe:
        probe.get("frame", "inner")
        assert [probe.value(text) for text in ("total", "limit", "calls")] == ["6", "7", "7"]
        assert probe.value("copy.host") == '"alpha"'
        assert probe.value("conn->peer.port") == "80"
        assert probe.value("*&own") == "41"
        assert probe.holds("total == 6 && limit == 7 && copy.port == 80", "break")
        probe.get("watch", "flag")
        assert probe.holds("depth == 3 && total == 6 && state == BUSY")
        parameters = probe.get("parameters")
        assert list(parameters) == ["conn", "depth", "state"]
        assert (parameters["depth"], parameters["state"]) == ("3", "BUSY")
        assert probe.ask("print", "sized").get("value") in ('"abc"', None)
        probe.get("frame", "outer")
        assert probe.get("list", "1") == {"marker": "10"}
        assert probe.get("print", "limit")["value"] == "100"
        assert probe.get("list", "2")["position"] == "2"


def test_unoptimised_frames(compile_program):
    for build in "gcc -O0", "clang -O0":
        with probed(build_values(compile_program, build)) as probe:
            probe.get("frame", "inner")
            assert probe.value("sized") == '"abc"'
            assert probe.holds("depth == 3 && conn->next->state == FAILED", "break")
            children = probe.get("print", "conn")["children"]
            assert children["name"].endswith(' "first"')
            assert children["callback"].endswith(" <other_count>")
            assert probe.get("print", "conn->load * depth / 2")["value"] == "3.75"


def test_a_matrix_of_variable_width(compile_program):
    with probed(compile_program(SOURCES / "shapes.c", "-O0")) as probe:
        probe.get("frame", "corner")
        assert probe.value("matrix[1][2]") == "6"
        assert probe.get("print", "*(matrix + 1)")["value"] == "{4, 5, 6}"
        assert probe.value("colours[1].red") == "7"


def test_elements_that_clang_pads(compile_program):
    with probed(
        compile_program(SOURCES / "shapes.c", "-O0", "-gdwarf-5", compiler="clang")
    ) as probe:
        assert [probe.value(text) for text in ("colours[1].red", "vectors[1][0]")] == ["7", "4"]


def test_optimised_out_says_so(compile_program):
    with probed(build_values(compile_program, "gcc -O2")) as probe:
        probe.get("frame", "inner")
        assert "register" in probe.ask("watch", "depth")["error"]
        assert "dropped is optimised out" in probe.ask("print", "dropped")["error"]
        assert "optimised out" in probe.ask("watch", "dropped")["error"]
        assert "optimised out" in probe.ask("break", "dropped > 1")["error"]
        assert probe.get("list", "1")["dropped"] is None


def test_registers_that_gcc_has_not_followed_are_not_believed(compile_program):
    with probed(build_values(compile_program, "gcc -O2 --param=max-vartrack-size=1")) as probe:
        probe.get("frame", "inner")
        assert "optimised out" in probe.ask("print", "depth")["error"]


@pytest.mark.parametrize("flags", ["", "-gdwarf-4", "-gdwarf64"])
def test_values_that_are_kept_nowhere(compile_program, flags):
    with probed(compile_program(SOURCES / "optimised.c", *flags.split())) as probe:
        probe.get("frame", "through_pointers")
        assert "optimised out" in probe.ask("print", "pair")["error"]
        assert probe.get("print", "*pair")["value"] == "{.first = 21, .second = 7}"
        assert probe.holds("pair->first == 21 && *part == 7", "break")
        probe.get("frame", "computed")
        values = probe.get("list", "1")
        assert [values[name] for name in ("half", "lower", "third")] == ["10.5", "-21.25", "6"]
        probe.get("frame", "ends_in_a_jump")
        assert probe.get("parameters") == {"overwritten": "33"}
        probe.get("frame", "called_through_pointer")
        assert probe.get("parameters") == {"forgotten": "44"}


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_a_loop_at_the_entry_is_no_new_call(on_x86_host, ctl, compile_program, compiler):
    if compiler == "gcc" and int(subprocess.check_output(["gcc", "-dumpversion"])) >= 14:
        pytest.skip("gcc 14 starts the loop after the function's first instruction")
    program = compile_program(SOURCES / "optimised.c", compiler=compiler)
    hits = ctl.json("break", "walk", "--", program, "only the loop").hits
    assert len(hits) == 3 and hits[0]["arguments"] == hits[1]["arguments"] == hits[2]["arguments"]


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_locals_equal_gdb(on_x86_host, compile_program, compiler):
    program = compile_program("typed_world.c", compiler=compiler)
    script = ROOT / "tests/support/compare_locals.py"
    argv = ["gdb", "-batch", "-nx", "-ex", "start", "-x", script, program]
    env = {**os.environ, "TOOL": str(TOOLS / "locals"), "STOPS": "100"}
    result = json.loads(subprocess.check_output(argv, env=env).split(b"RESULT")[1])
    assert "differs" not in result["places"] and result["status"] == 0
    assert result["counts"]["same"] > 100


MISTAKES = [
    ("watch", "first.peer..port", INVALID, "first.peer..port\n             ^"),
    ("watch", "table[1", INVALID, "expected ]"),
    ("watch", "(double", INVALID, "expected )"),
    ("watch", "", INVALID, "expected a name"),
    ("watch", "7ffe12", INVALID, "starts with 0x"),
    ("watch", "0x1000/0", INVALID, "at least 1 byte"),
    ("watch", "0xffffffffffffffff/2", INVALID, "past the end"),
    ("watch", "first.peer.prot", INVALID, "it has port, host; did you mean port?"),
    ("watch", "first.x", INVALID, "next, fd, low, high, ready"),
    ("watch", "postion", NOT_FOUND, "did you mean position"),
    ("watch", "load", NOT_FOUND, "did you mean first.load"),
    ("watch", "total", NOT_FOUND, "--at inner"),
    ("watch", "*(struct con *)8", NOT_FOUND, "did you mean conn"),
    ("watch", "nothing->refs", UNAVAILABLE, "nothing is a null pointer"),
    ("watch", "nothing[2]", UNAVAILABLE, "nothing is a null pointer"),
    ("watch", "second.next->next->refs", UNAVAILABLE, "second.next is a null pointer"),
    ("watch", "wild->next->refs", UNAVAILABLE, "cannot read wild->next"),
    ("watch", "table[4]", INVALID, "has 4 elements"),
    ("watch", "position.x", INVALID, "has the type int"),
    ("watch", "*position", INVALID, "no pointer"),
    ("watch", "current+8", INVALID, "counts bytes"),
    ("watch", "position > 1", INVALID, "--if"),
    ("watch", "BUSY", INVALID, "is a value"),
    ("watch", "packet->data", INVALID, "/SIZE"),
    ("watch", "*&own", INVALID, "--at"),
    ("watch", "(" * 65 + "flag" + ")" * 65, INVALID, "at most 64 deep"),
    ("watch", "x" * 4097, INVALID, "at most 4096 bytes"),
    ("if", "new = 3", INVALID, "== compares"),
    ("if", "abs(new)", INVALID, "cannot be called"),
    ("if", "new == BUSSY", NOT_FOUND, "did you mean BUSY"),
    ("if", "NEW == 1", NOT_FOUND, "did you mean new"),
    ("if", "new and old", INVALID, "such as &&"),
    ("if", "$nope", INVALID, "it has $pc $sp"),
    ("if", "first", INVALID, "no number or pointer"),
    ("if", "1 / 0", INVALID, "division by zero"),
    ("if", "first.load * 2 > 1", UNSUPPORTED, "floating-point"),
    ("if", "+".join(["position"] * 50), INVALID, "128 steps"),
    ("break", "new == 1", INVALID, "a breakpoint has none"),
]


@pytest.mark.parametrize("verb, text, code, words", MISTAKES, ids=lambda value: str(value)[:20])
def test_mistakes(plain, verb, text, code, words):
    plain.get("watch", "position")
    reply = plain.ask(verb, text)
    assert words in reply["error"]
    assert reply["code"] == code


def test_any_text_gets_an_answer(plain):
    """The tool runs under the sanitizers, and checks each condition as the daemon would."""
    words = """first current table text odd packet own new old tid $rax $ BUSY inner other.c limit
        refs next level load peer host wide data struct conn peer_t int char unsigned long void
        double sizeof const 0 1 3 -1 0x7fffffffffffffff 1e308 0.5f 'a' '\\ "a" " é :: : . -> [ ] (
        ) ( ) * * & + - / % << >> < > == != && || ! ~ ? /8""".split()
    generator = random.Random(3)
    valid = [*OBJECTS, *(text for texts in CONDITIONS.values() for text in texts)]
    accepted = 0
    for _ in range(1500):
        parts = re.findall(r"\w+|\W", generator.choice(valid))
        for _ in range(generator.randint(1, 3)):
            at = generator.randrange(len(parts) + 1)
            parts[at : at + generator.randint(0, 1)] = [generator.choice(words)]
        for verb in "print", "if", "watch":
            reply = plain.ask(verb, "".join(parts))
            assert "condition instruction" not in reply.get("error", ""), parts
            accepted += "error" not in reply
    assert accepted > 50


@pytest.mark.parametrize("seed", range(int(os.environ.get("DAMAGE_ROUNDS", 12))))
def test_damaged_dwarf_is_survived(compile_program, tmp_path, seed):
    original = build_values(compile_program, BUILDS[seed % 2 * 7 + seed // 2 % 2])
    headers = subprocess.check_output(["readelf", "-SW", original], text=True)
    sections = re.findall(r"\.debug_(?:info|abbrev|loclists) +\w+ +\w+ (\w+) (\w+)", headers)
    generator, image = random.Random(seed), bytearray(original.read_bytes())
    for offset, size in sections[:1] * 12 + generator.choices(sections, k=2):
        image[int(offset, 16) + generator.randrange(12, int(size, 16))] = generator.randrange(256)
    damaged = tmp_path / "damaged"
    damaged.write_bytes(image)
    damaged.chmod(0o755)
    with probed(damaged) as probe:
        probe.ask("frame", "inner")
        for verb, text in ("list", 0), ("list", 1), ("list", 2), ("parameters", ""):
            probe.ask(verb, text)
        for text in ["first", "*conn", "odd", "copy", *OBJECTS]:
            for verb, argument in (
                ("print", text),
                ("watch", text),
                ("if", "new"),
                ("narrow", "0 1"),
            ):
                probe.ask(verb, argument)
        assert probe.value("0x1000/8") == ""


def test_without_debug_info(compile_program):
    with probed(build_values(compile_program, "gcc -g0")) as probe:
        assert probe.value("tiny") == "128"
        assert probe.holds("new == -128 && new == 128 && new < 0")
        assert probe.value("table+4/4") == "20"
        assert probe.value("own") == "41"
        assert probe.value("(float)ratio") == "0.1"
        assert probe.value("*(long *)current") == "1"
        for text in "first.refs", "table[1]", "current->refs", "*(struct conn *)current":
            assert "debug info" in probe.ask("watch", text)["error"]


def test_a_copied_variable_has_the_type_that_its_library_gives_it(compile_program):
    with probed(compile_program("names.c", PROGRAMS / "names_other.c", "-g0")) as probe:
        assert probe.get("watch", "environ")["type"] == "char **", "needs libc6-dbg"
        assert probe.value("stdout->_fileno") == "1"


def test_thread_locals_of_libraries(compile_program):
    program = build_values(compile_program, "gcc -O0")
    plugin = compile_program(SOURCES / "plugin.c", "-shared", "-fPIC")
    with probed(program, env={**os.environ, "LD_PRELOAD": str(plugin)}) as probe:
        reply = probe.get("watch", "plugin_own[2]")
        assert (reply["value"], reply["thread_local"]) == ("9", 1)
        assert probe.value("errno") == "25"
    with probed(program, plugin) as probe:
        assert "LD_PRELOAD" in probe.ask("watch", "plugin_first")["error"]
        probe.get("frame", "inner")
        reply = probe.get("watch", "plugin_first")
        assert (reply["value"], reply["thread_local"], reply["pointers"]) == ("6", 0, 0)


@pytest.mark.parametrize(
    "build", ["g++ -O0", "g++ -O2 -flto -gdwarf-4", "clang++ -O0", "clang++ -O2"]
)
def test_cpp(compile_program, build):
    compiler, *flags = build.split()
    expected = {
        "net::Pool::limit": "10",
        "Pool::limit": "10",
        "net::pool.limit": "10",
        "pool.refs": "3",
        "net::pool.common": "4",
        "net::pool.used": "6",
        "net::pool.kind": "Packet",
        "net::alias": "3",
        "disk::level": "2",
        "net::Box<long, 3>::count": "3",
        "net::Box<int,2>::count": "2",
        "net::box.items[1]": "9",
        "unnamed": "12",
        "(anonymous namespace)::unnamed": "12",
        "net::Pool::wait::waits": "11",
        "net::Pool::wait(int&)::waits": "11",
        "((net::Counted *)&net::pool.refs)->refs": "3",
    }
    with probed(compile_program(SOURCES / "classes.cc", *flags, compiler=compiler)) as probe:
        assert probe.values(expected) == expected
        assert "not constructed yet" in probe.ask("watch", "((net::Left *)blank)->common")["error"]
        assert "net::level" in probe.ask("watch", "level")["error"]
        probe.get("watch", "net::pool.kind")
        assert probe.holds("new == net::Kind::Packet && new != Stream")
        if "-O0" in flags:
            probe.get("frame", "wait")
            assert [probe.value(text) for text in ("used", "outside", "level")] == ["6", "13", "1"]
            assert probe.holds("capacity == 64 && this->left == 5", "break")


@pytest.mark.parametrize("build", ["g++", "g++ dwz", "clang++"])
def test_cpp_library_and_spellings(compile_program, tmp_path, build):
    compiler, *dwz = build.split()
    program = compile_program(SOURCES / "library.cc", "-O0", compiler=compiler)
    if dwz:
        program, twin = (shutil.copy(program, tmp_path / name) for name in "ab")
        subprocess.run(["dwz", "-m", tmp_path / "common", program, twin], check=True)
    expected = {
        "both.Right::id": "2",
        "index": "4",
        "((app::Holder<unsigned long> *)&number)->value": "5",
        "*((Holder<const char *> *)&text)->value": "'t'",
        "list[1].extra": "3",
        "fixed[2]": "8",
        "owned->Left::id": "1",
        "many[1]": "10",
        "*shared": "11",
    }
    with probed(program) as probe:
        assert probe.values(expected) == expected
        assert (
            "choose app::v2::Left::id or app::v2::Right" in probe.ask("watch", "both.id")["error"]
        )
        assert probe.value("bits[1]") == "false"
        assert probe.value("word[1]") == "'o'"
        assert probe.get("print", "word")["value"] == '"word"'
        assert probe.value("accented") == r'"é€\302\233\303"'
        assert probe.get("watch", "word")["size"] == 16  # its pointer and its length
        assert probe.get("print", "sizeof word")["value"] == "32"
        assert probe.get("watch", "both")["type"] == "app::v2::Both"
        paths = [probe.get("narrow", f"{offset} 1")["path"] for offset in (4, 8)]
        assert paths == [".app::v2::Right::id", ".extra"]
        probe.get("watch", "counter")
        assert probe.holds("new == 12 && owned != 0")


def test_fortran(compile_program, tmp_path):
    expected = {
        "step": "7",
        "physics::grid(2, 1)": "2",
        "grid(1,3)": "5",
        "shifted(-1)": "10",
        "shifted[2]": "40",
        "matrix(1, 2)": "15",
        "p.pos(2)": "2",
        "p.tag": '"abc  "',
        "p.near": "{4, 5}",
        "buffer": "12",
    }
    program = compile_program(SOURCES / "arrays.f90", "-O0", f"-J{tmp_path}", compiler="gfortran")
    with probed(program) as probe:
        assert probe.values(expected) == expected
        for text, words in [
            ("grid[1][1]", "one index for each dimension"),
            ("grid(0, 1)", "outside 1:2"),
            ("later(2)", "later is a null pointer"),
            ("row", "gaps between its elements"),
        ]:
            assert words in probe.ask("watch", text)["error"]
        assert probe.get("watch", "matrix")["type"] == "integer(kind=4) (2,0:2)"
        assert probe.get("narrow", "12 1")["path"] == "(2,1)"
        probe.get("frame", "physics::advance")
        assert [probe.value(text) for text in ("assumed(0)", "sized")] == ["7", "{7, 8, 9}"]


def test_missing_dwo_is_named(tmp_path):
    sources = [SOURCES / "values.c", SOURCES / "other.c"]
    subprocess.run(["gcc", "-g", "-gsplit-dwarf", *sources, "-o", "a"], cwd=tmp_path, check=True)
    (tmp_path / "a-values.dwo").unlink()
    with probed(tmp_path / "a") as probe:
        assert "a-values.dwo, which is missing" in probe.ask("watch", "first.refs")["error"]


def test_rust(tmp_path):
    if not shutil.which("rustc"):
        pytest.skip("rustc is not installed")
    subprocess.run(["rustc", "-g", SOURCES / "statics.rs", "--out-dir", tmp_path], check=True)
    with probed(tmp_path / "statics") as probe:
        assert probe.value("statics::net::COUNTER") == probe.value("COUNTER") == "7"
        assert probe.value("net::CONFIG.limit") == "-4"
        assert probe.value("net::CONFIG.pair.1") == "2"
        assert probe.value("net::CONFIG.retry") == "Some(3)"
        assert [probe.value(text) for text in ("WIDE", "NAME[1]")] == ["None", "98"]
        assert probe.value("OWN") == "5"


def test_debian_python_and_libc():
    with probed("/usr/bin/python3", "-uc", "input('\\n')") as probe:
        assert probe.value("PyLong_Type.tp_name[1]") == "'n'"
        assert probe.value("_Py_NoneStruct.ob_type->tp_name[0]") == "'N'"
        assert probe.get("watch", "main_arena.top")["type"] == "mchunkptr"
        assert probe.value("stdin->_fileno") == "0"


def test_optimised_locals_of_python_agree_with_gdb():
    frames = []

    def ask_gdb(pid):
        command = ["gdb", "-nx", "-batch", "-iex", "set auto-load off", "-p", str(pid)]
        command += ["-iex", "set debuginfod enabled off", "-ex", "set print entry-values no"]
        command += ["-ex", "bt -full -frame-arguments scalars"]
        text = subprocess.run(command, capture_output=True, text=True).stdout
        for name, rest in re.findall(
            r"^#\d+ +(?:0x\w+ in )?(\S+) (.*?)(?=^#|\Z)", text, re.M | re.S
        ):
            pairs = re.findall(
                r"(?:^ {8}|[(] ?|, )(\w+) ?= ?(0x[0-9a-f]+|-?\d+)(?=[ ,)\n])",
                re.sub(r"{.*}", "", rest),
                re.M,
            )
            frames.append(
                (name, {key: value for key, value in pairs if rest.count(f" {key} = ") < 2})
            )

    script = (
        "import json; sorted([1], key=lambda x: json.dumps({x}, default=lambda y: input('\\n')))"
    )
    with probed("/usr/bin/python3", "-uc", script, before=ask_gdb) as probe:
        assert sum(len(values) for _, values in frames) > 50, "needs python3-dbg"
        same = total = 0
        for name, theirs in frames[2:]:
            probe.get("frame", name)
            ours = {**probe.get("list", "0"), **probe.get("list", "1")}
            for key, value in theirs.items():
                total += 1
                if ours.get(key) and re.match(r"-?\d", ours[key]):
                    assert ours[key].split()[0] == value, (name, key)
                    same += 1
        print(same, "of", total)
        assert same > 0.9 * total
