"""Hits on raw addresses, and profile samples, get the type that the accessing code used."""

import pytest


def watch_heap(ctl, program, *whats):
    """`whats` are offsets in the program's object, with lengths; or expressions."""
    target = ctl.spawn(program)
    address = int(target.read_until("0x"), 16)
    words = [
        what if isinstance(what, str) else f"{address + what[0]:#x}/{what[1]}" for what in whats
    ]
    watcher = ctl.start("watch", "--json", *words, "-p", target.pid)
    for _ in words:
        watcher.await_event("armed")
    target.go()
    return hex(address), watcher.finish().succeeded().hits


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_raw_addresses_get_members_and_typed_values(ctl, compile_program, level):
    address, hits = watch_heap(ctl, compile_program("heap_reuse.c", level), (8, 8), (32, 8))
    assert [(hit["field"], hit["size"], hit["new"]) for hit in hits] == [
        (f"((struct conn *){address})->peer.port", 2, "-2"),
        # Without optimisation, the start of the object may be in no register.
        (hits[1]["field"] if level == "-O0" else f"((struct conn *){address})->rates[2]", 8, "2.5"),
    ]
    assert "->rates[" in hits[1]["field"]


@pytest.mark.parametrize("what, field", [("current->refs", "current->refs"), ((48, 4), None)])
def test_reuse_shows_the_other_type(ctl, compile_program, what, field):
    address, (own, stale) = watch_heap(ctl, compile_program("heap_reuse.c"), what)
    other = f"((struct packet *){address})->length"
    assert (
        own["field"] == (field or f"((struct conn *){address})->refs") and "accessed_as" not in own
    )
    assert (stale["field"], stale.get("accessed_as")) == (
        (field, other) if field else (other, None)
    )


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_an_index_that_has_left_its_array_is_shown(ctl, compile_program, compiler):
    program = compile_program("overruns.c", compiler=compiler)
    whats = "global.secret", "on_heap->secret", "on_heap->id"
    outcome = ctl.json("watch", *whats, "--at", "ready", "--", program)
    cast = f"((struct conn *){outcome.all('armed')[2]['address']})"
    assert [(hit["accessed_as"], hit["out_of_bounds"]) for hit in outcome.hits] == [
        ("global.ports[12]", True),
        (f"{cast}->ranges[2].high", True),
        (f"{cast}->ports[-1]", True),
    ]


def test_an_index_less_a_constant_is_not_taken_for_an_overrun(ctl, compile_program, on_x86_host):
    program = compile_program("overruns.c")
    fair, overrun = ctl.json("watch", "halves.second[1]", "--", program).hits
    assert "accessed_as" not in fair and "out_of_bounds" not in fair
    assert overrun["accessed_as"].endswith("first[5]") and overrun["out_of_bounds"]


def test_summary_shows_an_overrun_that_came_after_fair_hits(ctl, compile_program, on_x86_host):
    outcome = ctl.json(
        "watch", "halves", "--summary", "--stack=1", "--", compile_program("overruns.c")
    )
    loop, fair = outcome.all("site")
    assert loop["count"] == 6 and loop["accessed_as"].endswith("first[4]") and loop["out_of_bounds"]
    assert "accessed_as" not in fair


def test_text_shows_only_the_members_of_a_long_value_that_differ(ctl, compile_program):
    text = ctl.run("watch", "settings", "--", compile_program("overruns.c")).succeeded().output
    assert 'settings: {.greeting = "", .greeting_count = 0, ...} -> {.greeting = "' in text
    assert "first_limit" not in text


@pytest.fixture
def hot_member(machine, compile_program, with_perf):
    if not machine.is_host:
        pytest.skip("an emulator takes interrupts only between blocks of instructions")
    return compile_program("hot_member.c")


def check_profile(outcome):
    hottest, summary = outcome.all("type")[0], outcome.events[-1]
    members = {member["field"]: member for member in hottest["members"]}
    assert (hottest["type"], hottest["size"]) == ("struct node", 88)
    assert list(members) == ["cold", "edge", "edge.weight", "edge.next"]
    assert [members["edge.next"][key] for key in ("offset", "size", "cache_line")] == [80, 8, 1]
    assert members["edge"]["samples"] == members["edge.next"]["samples"] > 0.8 * summary["accesses"]
    assert summary["method"] in ("precise", "cpu-clock") and summary["lost"] == 0
    assert summary["named"] + sum(summary["reasons"].values()) == summary["accesses"] > 20


def test_profile_of_a_command(ctl, hot_member):
    outcome = ctl.run("profile", "--json", "--", hot_member, "0.3")
    assert outcome.status == 3, outcome.messages
    check_profile(outcome)


def test_profile_follows_a_wrapper(ctl, hot_member):
    check_profile(ctl.run("profile", "--json", "--", "env", hot_member, "1"))


def test_profile_of_a_running_process_leaves_it_running(ctl, hot_member):
    target = ctl.spawn(hot_member, "600")
    ctl.await_status(target.pid, "Threads", "2")
    check_profile(ctl.json("profile", "--duration", "1", "-p", target.pid))
    text = ctl.run("profile", "--duration", "0.5", "-p", target.pid).succeeded().output
    assert "struct node" in text and "cache line 1" in text and "that touch memory" in text
    assert target.process.poll() is None and ctl.status(target.pid, "TracerPid") == "0"
