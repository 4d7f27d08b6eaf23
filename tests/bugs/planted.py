"""The bugs that are planted in real programs, whose sources are fetched from Debian and cached."""

import fcntl
import re
import subprocess
import tarfile
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from bugs.bug import Case, build_name
from bugs.small import SOURCES
from guests.debian import Archive, host_architecture
from guests.parts import CACHE

SUITE = "bookworm"  # the edits below are written for its versions


@dataclass
class Program:
    package: str
    sources: str  # a regular expression for the paths of its C files
    flags: Sequence[str] = ()
    driver: str | None = None  # for a library: our program that uses it

    def fetch(self) -> Path:
        """The folder of its upstream source."""
        folder = CACHE / f"source-{SUITE}-{self.package}"
        CACHE.mkdir(parents=True, exist_ok=True)
        with open(CACHE / "sources.lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not folder.exists():
                with tempfile.TemporaryDirectory(dir=CACHE) as name:
                    self.unpack(Path(name)).rename(folder)
        return folder

    def unpack(self, scratch: Path) -> Path:
        archive = Archive(scratch, SUITE, host_architecture(), sources=True)
        archive.apt("apt-get", "source", "--download-only", self.package, folder=scratch)
        with tarfile.open(next(scratch.glob("*.orig.tar.gz"))) as tar:
            tar.extractall(scratch / "tree")
        return next((scratch / "tree").iterdir())

    def files(self) -> list[Path]:
        tree = self.fetch()
        own = [p for p in tree.rglob("*.c") if re.fullmatch(self.sources, str(p.relative_to(tree)))]
        return sorted(own) + ([SOURCES / self.driver] if self.driver else [])


LUA = Program("lua5.4", r"src/(?!luac\.c).*", ["-DLUA_USE_POSIX"])
CJSON = Program("cjson", r"cJSON\.c", driver="json_editor.c")
BZIP2 = Program(
    "bzip2", r"(blocksort|huffman|crctable|randtable|compress|decompress|bzlib|bzip2)\.c"
)


@dataclass
class PlantedBug:
    name: str
    program: Program
    kind: str
    edit: tuple[str, str, str]  # a file, a regular expression that matches once, its replacement
    guilty: tuple[str, str]  # a file, and a regular expression for its guilty lines
    arguments: Sequence[str]
    input: str = ""

    def build(self, folder: Path, compiler: str, *flags: str) -> Case:
        """The files that the bug leaves alone are compiled once for all bugs."""
        build = build_name(compiler, flags)
        shared, own = folder / f"{self.program.package}-{build}", folder / f"{self.name}-{build}"
        shared.mkdir(exist_ok=True)
        own.mkdir(exist_ok=True)
        files = {path.name: path for path in self.program.files()}
        edited, pattern, replacement = self.edit
        command = [compiler, "-g", "-w", "-fstack-protector-strong", *flags, *self.program.flags]
        command.append(f"-I{files[edited].parent}")

        text, count = re.subn(pattern, replacement, files[edited].read_text("latin-1"))
        if count != 1:
            raise RuntimeError(f"the edit of {self.name} matches {count} times")
        files[edited] = own / edited
        files[edited].write_text(text, "latin-1")
        objects = []
        for name, path in files.items():
            objects.append((own if name == edited else shared) / f"{path.stem}.o")
            if name == edited or not objects[-1].exists():
                subprocess.run([*command, "-c", path, "-o", objects[-1]], check=True)
        subprocess.run([*command, *objects, "-lm", "-o", own / "program"], check=True)

        name, pattern = self.guilty
        lines = enumerate(files[name].read_text("latin-1").split("\n"), 1)
        guilty = {(name, number) for number, line in lines if re.search(pattern, line)}
        if not guilty:
            raise RuntimeError(f"{self.name} has no guilty line")
        argv = [str(own / "program"), *self.arguments]
        return Case(own.name, self.kind, argv, guilty, set(files), input=self.input)


PLANTED_BUGS = [
    # The size of the result leaves out the separators.
    PlantedBug(
        "lua_repeat",
        LUA,
        "overflow",
        ("lstrlib.c", r" \+ \(size_t\)\(n - 1\) \* lsep", ""),
        ("lstrlib.c", r"memcpy\(p, (s|sep), "),
        ["-e", "for n = 100, 700, 100 do print(#string.rep('abcdefgh', n, ',')) end"],
    ),
    # A pattern may have any number of captures.
    PlantedBug(
        "lua_captures",
        LUA,
        "overflow",
        ("lstrlib.c", r"if \(level >= LUA_MAXCAPTURES\).*", ""),
        ("lstrlib.c", r"ms->capture\[level\]\.\w+ = "),
        ["-e", "print(string.find('abc', string.rep('()', 35) .. 'x'))"],
    ),
    # A new table's metatable is not set.
    PlantedBug(
        "lua_new_table",
        LUA,
        "uninitialised",
        ("ltable.c", r"t->metatable = NULL;", ""),
        ("ltable.c", r"luaC_newobj\("),
        ["-e", "for i = 1, 9999 do local s, t = ('x'):rep(20) .. i, {} print(t.x, #t) end"],
    ),
    # Open upvalues keep pointing into the old stack when it grows.
    PlantedBug(
        "lua_upvalue",
        LUA,
        "use after free",
        ("ldo.c", r"up->v = s2v\(.*", ";"),
        ("ldo.c", r"luaM_freearray\(L, L->stack"),
        [
            "-e",
            """local names = {'a'}
            local function deep(n) return n > 0 and 1 + deep(n - 1) or 0 end
            local function first() return names[1] end
            deep(5)
            local kept = {}
            for n = 1, 60 do deep(n) kept[n] = string.rep('E', 14 * n) print(first()) end""",
        ],
    ),
    # The collector does not mark a closure's code, so it frees arrays that are still in use.
    PlantedBug(
        "lua_unmarked",
        LUA,
        "double free",
        ("lgc.c", r"markobjectN\(g, cl->p\);", ""),
        ("lfunc.c", r"luaM_free(array)?\(L, f\b"),
        [
            "-e",
            """local add = load('local a, b = ... return a + b')
            for i = 1, 100 do collectgarbage() local s = ('z'):rep(i + 40) print(add(i, #s)) end""",
        ],
    ),
    # A closed file is not marked as closed, so the collector closes it again.
    PlantedBug(
        "lua_close",
        LUA,
        "double free",
        ("liolib.c", r"p->closef = NULL;(.*\n +return \(\*cf\))", r"\1"),
        ("liolib.c", r"res = fclose\("),
        ["-e", "local f = io.open('/proc/version') print(f:read()) f:close()"],
    ),
    # A line was copied and only half changed, so one array is freed twice.
    PlantedBug(
        "lua_prototype",
        LUA,
        "double free",
        ("lfunc.c", r"f->abslineinfo, f->sizeabs", "f->lineinfo, f->sizeabs"),
        ("lfunc.c", r"f->lineinfo, f->sizelineinfo"),
        ["-e", "load('return 1')() collectgarbage()"],
    ),
    # A copy has no room for its terminator.
    PlantedBug(
        "cjson_copy",
        CJSON,
        "overflow",
        ("cJSON.c", r"(copy = .*allocate\(length)\)", r"\1 - 1)"),
        ("cJSON.c", r"memcpy\(copy, string"),
        ["annotate"],
        '{"draft": "yes", "name": "ada"}',
    ),
    # A reference shares its key with the original.
    PlantedBug(
        "cjson_reference",
        CJSON,
        "double free",
        ("cJSON.c", r"reference->string = NULL;", ""),
        ("cJSON.c", r"deallocate\(item->string\)"),
        ["index"],
        '{"id": 7, "name": "ada"}',
    ),
    # A number may have any length.
    PlantedBug(
        "cjson_number",
        CJSON,
        "overflow",
        ("cJSON.c", r"\(i < \(sizeof\(number_c_string\) - 1\)\) && ", ""),
        ("cJSON.c", r"number_c_string\[i\] = buffer"),
        ["print"],
        '{"pi": 3.' + "14159265" * 10 + "}",
    ),
    # A new item is cleared by the size of a pointer.
    PlantedBug(
        "cjson_new_item",
        CJSON,
        "uninitialised",
        ("cJSON.c", r"(memset\(node, .*)sizeof\(cJSON\)", r"\1sizeof(node)"),
        ("cJSON.c", r"node = .*allocate\("),
        ["reload"],
        '{"id": 7, "name": "ada", "tags": ["x", 1, "y"]}',
    ),
    # An escape is counted as saving two bytes, and not one.
    PlantedBug(
        "cjson_escapes",
        CJSON,
        "overflow",
        ("cJSON.c", r"skipped_bytes\+\+", "skipped_bytes += 2"),
        ("cJSON.c", r"\*output_pointer(\+\+)? = "),
        ["print"],
        '{"path": "' + "dir\\\\" * 7 + 'a", "id": 7}',
    ),
    # An argument's copy gets the size of a pointer.
    PlantedBug(
        "bzip2_arguments",
        BZIP2,
        "overflow",
        ("bzip2.c", r"5 \+ strlen\(name\)", "5 + sizeof(name)"),
        ("bzip2.c", r"strcpy \( tmp->name"),
        ["--test", "backups/2024/october/database.tar.bz2", "other.bz2"],
    ),
    # The wrong array is freed, for the second time.
    PlantedBug(
        "bzip2_end",
        BZIP2,
        "double free",
        ("bzlib.c", r"(\n   if \(s->arr2 != NULL\) BZFREE\(s->arr)2", r"\g<1>1"),
        ("bzlib.c", r"^   if \(s->arr1 != NULL\) BZFREE"),
        ["-1", "--stdout"],
        "some text\n",
    ),
]
