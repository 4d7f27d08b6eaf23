"""The library types and the spellings of C, C++, Rust, Go and Fortran, from real compilers."""

import os
import random
import re
import shutil
import subprocess

import pytest

from support.build import PROGRAMS, UNDER_TEST
from support.ctl import changes, line_of
from support.editor import Editor, Refusal
from support.expressions import probed
from support.service import ALICE

SOURCES = PROGRAMS / "languages"
pytestmark = pytest.mark.usefixtures("on_host")

CXX_BUILDS: list[object] = [
    "g++ -O0",
    "clang++-19 -O2 -stdlib=libc++",
    *(
        pytest.param(build, marks=pytest.mark.slow)
        for build in ("g++ -O2", "clang++ -O0", "clang++ -O2", "clang++-19 -O0 -stdlib=libc++")
    ),
]
CXX_VALUES = {
    "name": '"idle"',
    "title": '"longer than either inline buffer"',
    "view": '"window"',
    "numbers": "{1, 2, 3}",
    "growing": "{}",
    "bits": "{true, false, true}",
    "words": '{"a", "b"}',
    "pair": "{7, 8}",
    "queue": "{4, 5, 6}",
    "chain": "{0.5, 1.5}",
    "tree": "{[-2] = 9, [6] = 1, [8] = 3}",
    "reversed": "{[3] = 'c', [2] = 'b', [1] = 'a'}",
    "stock": '{["ink"] = 5, ["pen"] = 7}',
    "letters": "{'x', 'y'}",
    "table": "{[6] = 1}",
    "items": '{["first"] = {.id = 1, .label = "one", .parts = {2}}}',
    "seen": "{4}",
    "some": "3",
    "none": "std::nullopt",
    "counter": "11",
    "*owned": '{.id = 2, .label = "two", .parts = {}}',
}
CXX_ACCESSORS = {
    "name.size() + title.length()": "36",
    "title.back()": "'r'",
    "numbers.front() + numbers.back() + numbers.at(1)": "6",
    "growing.empty()": "true",
    "bits.size() + bits[2]": "4",
    "pair.size() + pair[1]": "10",
    "queue[1] + queue.back() + queue.size()": "14",
    "chain.back()": "1.5",
    "tree[-2]": "9",
    "reversed[1]": "'a'",
    'stock["pen"]': "7",
    "table[6] + table.size()": "2",
    'items["first"].label': '"one"',
    "some.value() + none.has_value()": "3",
    "counter.load() + counter": "22",
    "owned.get()->id": "2",
    "shared->parts[1] + shared.use_count()": "6",
    'words[1] == "b" && name != title && shared != nullptr': "1",
}


@pytest.fixture(params=CXX_BUILDS)
def cxx(request, compile_program):
    compiler, *flags = request.param.split()
    flags += ["-w", "-std=c++17", "-Dnoipa=noinline"] if "clang" in compiler else ["-w"]
    return compile_program(SOURCES / "library.cc", *flags, compiler=compiler)


@pytest.fixture
def stopped(machine):
    """Runs a program in an editor, up to ready() or to the line that is marked as ready."""
    editor = Editor(machine)

    def run(program, *arguments, source=None):
        editor.launch(program, *arguments)
        if source:
            editor.break_at(SOURCES / source, "// ready")
        else:
            editor.break_in("ready")
        editor.go("configurationDone")
        return editor

    yield run
    editor.close()


def watch(ctl, program, what, *options, arguments=()):
    return ctl.json("watch", what, *options, "--", program, *arguments)


def values(outcome):
    """The first old value, and each new one. No hit may skip a change."""
    pairs = changes(outcome.hits)
    assert [old for old, _ in pairs[1:]] == [new for _, new in pairs[:-1]]
    return [old for old, _ in pairs[:1]] + [new for _, new in pairs]


def notices(outcome):
    return " ".join(event["message"] for event in outcome.all("notice"))


def check_evaluate_names(editor, parent, depth):
    """Each evaluateName below `parent` must mean its own variable. Returns how many there are."""
    if not depth or not parent["variablesReference"]:
        return 0
    count = 0
    for child in editor.children(parent).values():
        if "evaluateName" in child and not child["value"].startswith("<"):
            again = editor.evaluate(child["evaluateName"])
            assert again["result"] == child["value"], child
            assert again.get("memoryReference") == child.get("memoryReference"), child
            count += 1
        count += check_evaluate_names(editor, child, depth - 1)
    return count


def test_cxx_values_and_accessors(stopped, cxx):
    editor = stopped(cxx)
    expected = CXX_VALUES | CXX_ACCESSORS
    assert {text: editor.value(text) for text in expected} == expected
    assert list(editor.children(editor.evaluate("stock"))) == ['["ink"]', '["pen"]', "[raw]"]
    for text, reason in {
        "tree[7]": "no such key",
        "growing.front()": "is empty",
        "none.value()": "holds no value",
        "numbers.clear()": "it knows size",
        "greet(name)": "cannot be called",
    }.items():
        with pytest.raises(Refusal, match=reason):
            editor.evaluate(text)
    names = [*CXX_VALUES, "shared"]
    assert sum(check_evaluate_names(editor, editor.evaluate(name), 3) for name in names) > 60


def run_gdb(program, *commands):
    command = ["gdb", "-nx", "-batch", "-iex", "set debuginfod enabled off"]
    command += ["-iex", "set debug-file-directory"]  # libc's is large
    for line in commands:
        command += ["-ex", line]
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    return subprocess.run([*command, program], stdin=subprocess.DEVNULL, **output).stdout


@pytest.mark.parametrize(
    "cxx",
    [
        "g++ -O0",
        # Without that option, clang leaves out the members of a string, which gdb needs.
        *(
            pytest.param(build, marks=pytest.mark.slow)
            for build in ("g++ -O2", "clang++ -O0 -fstandalone-debug", "clang++ -O2")
        ),
    ],
    indirect=True,
)
def test_values_agree_with_the_printers_of_libstdcxx(stopped, cxx):
    names = "name title view numbers bits words queue chain tree stock table seen".split()
    output = run_gdb(cxx, "break ready", "run", *(f"print {name}" for name in names))
    theirs = dict(zip(names, re.findall(r"^\$\d+ = (?:std::.*? = )?(.*)$", output, re.M)))
    # gdb numbers the elements of a list and of a set.
    for name in ("chain", "seen"):
        theirs[name] = re.sub(r"\[\d\] = ", "", theirs[name])
    editor = stopped(cxx)
    assert {name: editor.value(name) for name in names} == theirs


def plugin_story(program, *commands):
    """The changes that the plug-in reports, gdb's stops, and the values that it prints."""
    start = [f"source {UNDER_TEST / 'debugd-gdb.py'}", "tbreak ready", "debugd run"]
    output = run_gdb(program, *start, *commands)
    print(output)
    pattern = r"^debugd \w+ \d+: \S+: (.*? -> .*?)   |(stopped)\.$|^\$\d+ = (.*)|^(New value.*)"
    return ["".join(groups) for groups in re.findall(pattern, output, re.M)]


def test_gdb_stops_only_at_complete_values(cxx):
    story = plugin_story(
        cxx,
        *("debugd watch growing.size()", "continue", "continue", "debugd delete"),
        *("debugd watch growing.size() if new == 17", "continue", "debugd delete"),
        *("debugd watch name", "continue", "print (int) step", "set scheduler-locking on"),
        *("continue", "print (int) step"),
    )
    assert story == [
        *("0 -> 1", "stopped", "1 -> 2", "stopped", "16 -> 17", "stopped"),
        *('"idle" -> "busy"', "stopped", "0"),
        *('"busy" -> "much longer than either inline buffer"', "stopped", "1"),
    ]


@pytest.mark.parametrize("cxx", ["g++ -O0"], indirect=True)
@pytest.mark.parametrize("mode", ["all-stop", "non-stop"])
def test_gdb_steps_over_the_writes_that_are_filtered(cxx, mode):
    """The first push_back makes three writes, on three lines of the library's source."""
    line = line_of(SOURCES / "library.cc", "growing.push_back")
    output = run_gdb(
        cxx,
        f"set non-stop {'on' if mode == 'non-stop' else 'off'}",
        *(f"source {UNDER_TEST / 'debugd-gdb.py'}", f"tbreak library.cc:{line}", "debugd run"),
        *("debugd watch growing.size() if new == 5", "watch growing._M_impl._M_start", "continue"),
        *("delete", "next", "next", "print growing._M_impl._M_finish - growing._M_impl._M_start"),
        *(f"tbreak library.cc:{line}", "continue", "next", "print i", "continue", "continue"),
    )
    events = re.findall(r"New value|^\$\d = .*|\d+ -> \d+|stopped\.|exited normally", output, re.M)
    assert events == ["New value", "$1 = 1", "$2 = 1", "4 -> 5", "stopped.", "exited normally"]


def check_running_process(spawn, command, program):
    """With -p there is no pages engine, and the slots do not cover a long text."""
    long = "uch longer than either inline buffer"
    for what, expected in {
        "growing.size()": [str(size) for size in range(21)],
        "name": ['"idle"', '"busy"', f'"m{long}"', f'"M{long}!"', '"ok"'],
    }.items():
        target = spawn(program, "wait")
        target.read_until("ready")
        watcher = spawn(*command, what, "-p", str(target.pid))
        watcher.await_event("armed")
        target.go()
        outcome = watcher.finish().succeeded()
        assert values(outcome) == expected
        assert ("only its characters may go unseen" in notices(outcome)) == (what == "name")
        assert target.finish().status == 0


@pytest.mark.parametrize("cxx", ["g++ -O0"], indirect=True)
def test_watches_in_a_running_process(ctl, cxx):
    check_running_process(ctl.spawn, [ctl.program, "--json", "watch"], cxx)


@pytest.mark.parametrize("cxx", ["g++ -O0"], indirect=True)
@pytest.mark.parametrize("daemon", ["shared", "private"])
def test_watches_of_an_ordinary_user(service, cxx, daemon):
    program = shutil.copy(cxx, service.folder)
    socket = ["--socket", service.socket] if daemon == "shared" else []
    command = [f"{service.folder}/debugdctl", *socket, "--json", "watch"]
    check_running_process(lambda *argv: service.spawn(*argv, user=ALICE), command, program)
    launched = service.run(*command, "name", "--at", "ready", "--", program, user=ALICE)
    starts = [value[1:3] for value in values(launched.succeeded())]
    assert starts == ["id", "bu", "mu", "Mu", "Mu", "ok"]


def test_corrupt_containers_are_marked(stopped, cxx):
    editor = stopped(cxx, "corrupt")
    assert editor.value("numbers") == "<corrupt: its length is -62>"
    for name in ("title", "chain", "tree"):
        assert re.fullmatch("<corrupt: .{10,60}>", editor.value(name)), name
        editor.children(editor.evaluate(name))


def test_large_maps_are_searched_and_paged(stopped, cxx):
    editor = stopped(cxx, "many")
    assert editor.value("many[199999] + many_hashed[123456]") == str(2 * (199999 + 123456))
    many = editor.evaluate("many")
    assert many["indexedVariables"] == 200000 and many["result"].endswith(", ...}")
    page = editor.values(many, filter="indexed", start=199000, count=2)
    assert page == {"[199000]": "398000", "[199001]": "398002"}


def test_sizes_are_never_half_updated(ctl, cxx):
    def seen(what, *options):
        return values(watch(ctl, cxx, what, "--at", "ready", *options))

    assert seen("growing.size()") == [str(size) for size in range(21)]
    assert seen("queue.size()") == [str(size) for size in range(3, 704)]
    assert seen("growing.size()", "--if", "new == 17 && step == 0") == ["16", "17"]
    assert seen("growing.empty()") == ["true", "false"]
    assert seen("stock.size()") == ["2", "3"]
    assert seen("name.size()", "--changes") == ["4", "37", "38", "2"]
    assert seen("shared.use_count()") == ["1", "2", "1"]
    assert seen("counter") == ["11", "12"]


def test_a_stray_write_to_a_vector_is_reported(ctl, cxx):
    last = watch(ctl, cxx, "growing.size()", "--at", "ready", arguments=["overrun"]).hits[-1]
    assert last["old"] == "20" and int(last["new"]) < 0


def test_a_string_reports_its_text(ctl, cxx):
    long = "uch longer than either inline buffer"
    texts = ["idle", "busy", f"m{long}", f"M{long}", f"M{long}!", "ok"]
    assert values(watch(ctl, cxx, "name", "--at", "ready")) == [f'"{text}"' for text in texts]
    chosen = watch(ctl, cxx, "name", "--at", "ready", "--if", 'old == "busy" && new.size() > 9')
    assert values(chosen) == ['"busy"', f'"m{long}"']


def test_data_breakpoints_stop_at_complete_values(stopped, cxx):
    editor = stopped(cxx)
    for name, expected in [("growing.size()", ["1", "2"]), ("name", ['"busy"', '"much'])]:
        info = editor.request("dataBreakpointInfo", name=name, frameId=editor.stack()[0]["id"])
        editor.request("setDataBreakpoints", breakpoints=[{"dataId": info["dataId"]}])
        for value in expected:
            assert editor.go("continue")["reason"] == "data breakpoint"
            assert editor.value(name).split()[0] == value


def test_conditions_on_library_types(ctl, cxx):
    assert values(watch(ctl, cxx, "step", "--if", 'name == "busy"')) == ["0", "1"]
    condition = 'stock["ink"] == 5 && numbers.size() == 100 && name.size() > 4'
    assert values(watch(ctl, cxx, "step", "--at", "ready", "--if", condition)) == ["1", "2"]
    assert len(ctl.json("break", "greet", "--if", 'who == "busy"', "--", cxx).hits) == 1


def test_elements_follow_their_container_or_say_that_they_do_not(ctl, cxx):
    followed = watch(ctl, cxx, "numbers[1]", "--at", "ready", "--follow")
    assert changes(followed.hits)[0] == ("2", "20") and changes(followed.hits)[-1] == ("20", "21")
    assert "has moved" in notices(watch(ctl, cxx, "numbers[1]", "--at", "ready"))
    assert values(watch(ctl, cxx, "tree[6]", "--at", "ready")) == ["1", "2"]
    assert values(watch(ctl, cxx, 'stock["new"]', "--follow")) == ["0", "4"]
    advice = notices(watch(ctl, cxx, "growing", "--at", "ready"))
    assert "not its elements" in advice
    assert watch(ctl, cxx, advice.split()[-1], "--at", "ready").hits


def test_typedefs_in_template_arguments(ctl, cxx):
    assert values(watch(ctl, cxx, "Pool<std::string>::live")) == ["0", "1"]
    assert values(watch(ctl, cxx, "Pool<std::vector<size_t>>::live")) == ["0", "2"]


def test_every_suggestion_works_when_it_is_typed_back(stopped, cxx):
    editor = stopped(cxx)
    choose = random.Random(1).randrange
    suggested = set()
    for name in [*filter(str.isalpha, CXX_VALUES), "shared->label", "owned->parts"]:
        cut = choose(len(name) - 3, len(name))
        with pytest.raises(Refusal) as refusal:
            editor.evaluate(f"{name[:cut]}q{name[cut:]}")
        for advice in re.findall(r"did you mean (.*)\?", str(refusal.value)):
            owner = name[: name.find(">") + 1]
            suggested |= {owner + word for word in re.split(", | or ", advice)}
    assert len(suggested) > 15
    for text in suggested:
        editor.evaluate(text)


@pytest.mark.parametrize(
    "what, condition, expected",
    [
        ("errno", "old == EBADF && new == ENOENT", ["9", "2"]),
        ("last_signal", "new == SIGTERM", ["2", "15"]),
        ("LEVEL", "new > LIMIT", ["5", "200"]),
        ("LEVEL", "new == LIMIT * 2 + 60", ["5", "200"]),
        ("SLOT(29)", "1", ["0", "2"]),
        ("table[10]@8", "1", ["0", "1"]),
        ("*(int[2] *) &table[12]", "1", ["0", "1"]),
        ("text", 'strcmp(text, "two") == 0', ['"one"', '"two"']),
        ("text", '$_streq(new, "two")', ['"one"', '"two"']),
        ("text", '!memcmp(text, "tw", 2)', ['"one"', '"two"']),
        ("ratio", "isinf(new)", ["4", "-inf"]),
        ("ratio", "isnan(new)", ["-inf", "nan"]),
    ],
)
def test_c_as_gdb_takes_it(ctl, compile_program, what, condition, expected):
    program = compile_program(SOURCES / "plain.c", "-O0", "-g3")
    assert values(watch(ctl, program, what, "--if", condition)) == expected


@pytest.mark.parametrize(
    "condition, count",
    [
        ('!strncmp(new, "tx", 1)', 2),
        ('strcmp(new, "three") > 0', 1),
        ("strcmp(new, other) == 0", 1),
        ("strlen(new) == 3", 2),
        ("strlen(new) + 1 == sizeof(int) + 2", 1),
    ],
)
def test_string_functions(ctl, compile_program, condition, count):
    program = compile_program(SOURCES / "plain.c", "-O0", "-g3")
    assert len(watch(ctl, program, "cursor", "--at", "main", "--if", condition).hits) == count


def test_string_functions_agree_with_python():
    """Runs under the sanitizers, both at once and as a condition's bytecode."""
    choose = random.Random(1)
    with probed("/usr/bin/python3", "-uc", "input('\\n')") as probe:
        probe.get("watch", "PyLong_Type.tp_name")
        for _ in range(100):
            text = "integer"[: choose.randrange(6)] + choose.choice(["", "a", "z"])
            count = choose.randrange(6)
            for call, a, b in [
                (f'strcmp(new, "{text}")', "int", text),
                (f'strncmp("{text}", new, {count})', text[:count], "int"[:count]),
            ]:
                for test, holds in [("< 0", a < b), ("== 0", a == b)]:
                    assert probe.holds(f"{call} {test}") == holds, call
                    now = f"{call} {test}".replace("new", "PyLong_Type.tp_name")
                    assert probe.get("print", now)["value"] == str(int(holds)), call


@pytest.mark.usefixtures("on_x86_host")
def test_got_entry_and_return_address(ctl, compile_program):
    program = compile_program(SOURCES / "plain.c", "-O0", "-fno-builtin", "-Wl,-z,lazy")
    assert len(watch(ctl, program, "'malloc@got.plt'").hits) == 2
    (hit,) = watch(ctl, program, "$return", "--at", "overwrite_return").hits
    assert int(hit["new"], 16) == int(hit["stack"][1]["pc"], 16)
    assert values(watch(ctl, program, "last_signal", "--if", "new == SIGINT")) == ["0", "2"]


@pytest.fixture(scope="module", params=["Debian's", "another"])
def rust(request, tmp_path_factory):
    compiler = "/usr/bin/rustc" if request.param == "Debian's" else shutil.which("rustc")
    if request.param == "another" and compiler == "/usr/bin/rustc":
        pytest.skip("Debian's rustc is the only one in PATH")
    directory = tmp_path_factory.mktemp("rust")
    subprocess.run([compiler, "-g", SOURCES / "wrappers.rs", "--out-dir", directory], check=True)
    return directory / "wrappers"


def test_rust_values(stopped, rust):
    editor = stopped(rust, source="wrappers.rs")
    expected = {
        "name": '"idle"',
        "word": '"word"',
        "numbers": "{1, 2, 3}",
        "borrowed": "{4, 5}",
        "*boxed": "{.value = 6, .x = 0}",
        "counted": "{.value = 7, .x = 0}",
        "locked": "8",
        "some": "Some(3)",
        "none": "None",
        "flag": "true",
        "LAZY": "{9}",
        "counted.value + counted.borrow().x.get()": "7",
        "*locked.lock().unwrap() + some.unwrap() + none.is_some()": "11",
        "numbers.len() + borrowed[1] + Rc::strong_count(&counted)": "9",
        'name == "idle" && word != "idle"': "1",
        "crate::HITS.load(Ordering::SeqCst)": "0",
    }
    assert {text: editor.value(text) for text in expected} == expected
    names = filter(str.isalpha, expected)
    assert sum(check_evaluate_names(editor, editor.evaluate(name), 4) for name in names) > 30


def test_rust_watches(ctl, rust):
    at = f"wrappers.rs:{line_of(SOURCES / 'wrappers.rs', '// ready')}"
    expected = {
        "counted.x": ["0", "1"],
        "*locked": ["8", "9"],
        "numbers.len()": ["3", "4"],
        "name": ['"idle"', '"idle and busy"', '"done"'],
        "DEPTH": ["0", "5"],
        "crate::HITS": ["0", "2"],
    }
    assert {what: values(watch(ctl, rust, what, "--at", at)) for what in expected} == expected


@pytest.fixture(scope="module")
def go(tmp_path_factory):
    directory = tmp_path_factory.mktemp("go")
    command = ["go", "build", "-gcflags=-N -l", "-o", directory / "names", SOURCES / "names.go"]
    subprocess.run(command, env=os.environ | {"GOCACHE": str(directory / "cache")}, check=True)
    return directory / "names"


def test_go_watches(ctl, go):
    at = f"names.go:{line_of(SOURCES / 'names.go', '// ready')}"
    for what, options, expected in [
        ("main.items[1]", [], ["2", "20"]),
        ("len(items)", [], ["3", "4"]),
        ("main.state", [], ['"idle"', '"working"', '"busy"']),
        ("main.state", ["--if", 'new == "busy"'], ['"working"', '"busy"']),
        ("c.Limit", ["--at", "main.(*Config).Bump"], ["0", "1"]),
        ("'main.config'.Limit", ["--at", "Bump"], ["0", "1"]),
        ("x", ["--at", at], ["1", "2", "3"]),
        ("*p", ["--at", "main.set"], ["1", "2", "3"]),
    ]:
        assert values(watch(ctl, go, what, *options)) == expected, what


@pytest.mark.usefixtures("on_x86_host")
def test_a_call_of_go_arrives_once(ctl, go):
    assert ctl.json("break", "main.grow", "--summary", "--", go).counts[0] == 3201


@pytest.fixture(scope="module")
def fortran(compile_program, tmp_path_factory):
    modules = tmp_path_factory.mktemp("fortran")
    return compile_program(SOURCES / "sections.f90", "-O0", f"-J{modules}", compiler="gfortran")


def test_fortran(ctl, fortran):
    for what, options, expected in [
        ("NSteps", [], "1"),
        ("P%MASS", ["--if", "p%mass == 2"], "2"),
        ("bodies(2)%pos(3)", ["--if", "new % NSteps == 0"], "7"),
        ("cube(2, 3, 1)", ["--follow"], "5"),
        ("part(2, 1)", ["--at", "FILL"], "42"),
    ]:
        assert [hit["new"] for hit in watch(ctl, fortran, what, *options).hits] == [expected], what


@pytest.mark.parametrize("what", ["tag", "title"])
def test_a_fortran_assignment_and_its_padding_are_one_hit(ctl, fortran, what):
    run = watch(ctl, fortran, what, "--if", 'new == "busy"')
    assert len(run.hits) == 1 and "idle" in run.hits[0]["old"] and run.counts[1] >= 1


def advised(words, message):
    """The command lines that `message` advises in place of `words`: a verb, a name and options."""
    verb, what, *options = words
    member = re.search(r"has no member (\w+)|(\w+) is a method", message)
    for advice in re.findall(r"did you mean (.*)\?", message):
        for name in re.split(r", (?![^<]*>)| or ", advice):
            owner = what.removesuffix(member[1] or member[2]) if member else ""
            yield [verb, owner + name, *options]
    for choices in re.findall(r"is ambiguous; choose (.*)", message):
        for name in re.split(r"(?:,| or) (?=[^\s:]+:[^:])", choices):
            yield [verb, re.sub(r" \(0x\w+\)", "", name), *options]
    for name in re.findall(r"(?:anyway, write|one element, or|points to, which is) (\S+)", message):
        yield [verb, name, *options]
    for location in re.findall(r"stop there with --at (.*?)(?:, or with|;|$)", message, re.M):
        yield [verb, what, "--at", location]
    if "--follow" in message and "--follow" not in options:
        yield [*words, "--follow"]
    if "`debugdctl break`" in message:
        yield ["break", what]


def check_advice(ctl, program, names, functions, mistakes):
    """Misspells each name and makes each mistake. All advice must then lead to an armed watch."""
    choose = random.Random(1).randrange

    def attempt(words):
        outcome = ctl.run("--json", *words, "--", program)
        return outcome, notices(outcome) if outcome.all("armed") else outcome.messages

    def misspelt(name):
        cut = choose(len(name) - 2, len(name))
        return f"{name[:cut]}q{name[cut:]}"

    meant = [["watch", name] for name in names.split()]
    meant += [["break", name] for name in functions.split()]
    cases = [([verb, misspelt(name)], [verb, name]) for verb, name in meant]
    cases += [(["watch", *mistake.split()], None) for mistake in mistakes]
    tried, failures = [], []
    for words, intended in cases:
        message = attempt(words)[1]
        lines = list(advised(words, message))
        if not lines or (intended and intended not in lines):
            failures.append((words, message))
        for line in (line for line in lines if line not in tried):
            tried.append(line)
            outcome, answer = attempt(line)
            # Nobody can know whether a run gets to a line of the standard library.
            if not outcome.all("armed") and "no thread got to local.rs" not in answer:
                failures.append((words, line, answer))
    assert not failures, "\n".join(map(str, failures))


def test_advice_on_c(ctl, compile_program):
    program = compile_program(SOURCES / "plain.c", "-O0", "-g3")
    names = "table last_signal cursor ratio other state.level errno"
    mistakes = ["level", "slot", "table[70]", "cursor[0]", "overwrite_return"]
    check_advice(ctl, program, names, "overwrite_return", mistakes)


@pytest.mark.parametrize("cxx", ["g++ -O0"], indirect=True)
def test_advice_on_cxx(ctl, cxx):
    mistakes = ["live", "mode", "copy", "owned->parts", "tree[6]", "growing[0]", "&growing"]
    mistakes += ["owned --at ready", "numbers.size", "shared->labl --at ready"]
    check_advice(ctl, cxx, "numbers letters counter", "greet", mistakes)


def test_advice_on_rust(ctl, rust):
    at = f" --at wrappers.rs:{line_of(SOURCES / 'wrappers.rs', '// ready')}"
    mistakes = ["numbers", "value", *(name + at for name in ("numbers", "counted.valu"))]
    check_advice(ctl, rust, "HITS", "wrappers::node", [*mistakes, "counted" + at])


def test_advice_on_go(ctl, go):
    mistakes = ["x", "n", "pad", "items", "Limit"]
    check_advice(ctl, go, "main.items state config.Limit", "main.set", mistakes)
    assert "-gcflags" in ctl.run("watch", "v", "--at", "main.set", "--", go).messages


def test_advice_on_fortran(ctl, fortran):
    check_advice(ctl, fortran, "nsteps bodies p%mass", "", ["NStepz", "mass", "cube(1,1,1)"])
