"""debugd-dap, driven by the client that VS Code's own adapters are tested with."""

import base64
import json
import os
import pty
import select
import shutil
import subprocess

import pytest

from support.editor import SOURCES, Editor, Refusal, line_of


def line(mark):
    return line_of("shop.c", f"/* {mark} */")


@pytest.fixture
def editor(machine):
    editor = Editor(machine, supportsRunInTerminalRequest=True)
    yield editor
    editor.close()


@pytest.fixture
def shop(compile_program):
    return compile_program(SOURCES / "shop.c", "-O0")


def run_to(editor, program, mark, *arguments, **fields):
    editor.launch(program, *arguments)
    editor.break_at("shop.c", (f"/* {mark} */", fields))
    assert editor.go("configurationDone")["reason"] == "breakpoint"
    editor.break_at("shop.c")


def watch(editor, *specs):
    return editor.request("setDataBreakpoints", breakpoints=specs)["breakpoints"]


def data_id(editor, name, **arguments):
    info = editor.request("dataBreakpointInfo", name=name, **arguments)
    assert info["dataId"], info["description"]
    return info["dataId"]


def test_launch_with_arguments_environment_and_directory(editor, shop, tmp_path):
    editor.launch(shop, "tell", "a b", env={"COLOUR": "grün", "HOME": None}, cwd=tmp_path)
    assert editor.event("process")["startMethod"] == "launch"
    assert editor.go("configurationDone") == {"event": "exited", "exitCode": 0}
    editor.event("terminated")
    assert editor.output("stdout") == f"a b|grün|homeless|{tmp_path}\n"
    assert editor.output("stderr") == "café\\x09\\xff\n"
    editor.request("disconnect")


def test_entry_restart_and_terminate(editor, shop):
    editor.launch(shop, "idle", stopOnEntry=True)
    assert editor.go("configurationDone")["reason"] == "entry"
    first = editor.thread
    assert editor.place()[0] == "main"
    assert editor.go("restart")["reason"] == "entry"
    assert editor.thread != first
    editor.request("terminate")
    assert editor.stop()["exitCode"] == 143
    crashing = {"program": shop, "args": ["crash"]}
    assert editor.go("restart", arguments=crashing)["text"] == "SIGSEGV"


def test_a_program_that_will_not_terminate_is_debugged_on(on_host, editor, shop):
    editor.launch(shop, "linger")
    pid = editor.event("process")["systemProcessId"]
    editor.break_at("shop.c", "/* lingers */")
    editor.request("setExceptionBreakpoints", filters=["fatal", "handled"])
    editor.request("configurationDone")
    editor.event("output")
    editor.go("pause", threadId=pid)
    editor.request("terminate")
    editor.event("continued")
    assert editor.stop()["reason"] == "breakpoint"

    with open(f"/proc/{pid}/task/{pid}/children") as children:
        child = os.pidfd_open(int(children.read()))
    editor.request("disconnect")
    assert select.select([child], [], [], 60)[0], "its child lives on"
    os.close(child)


def test_uris_and_lines_from_0(on_host, machine, compile_program, tmp_path):
    source = shutil.copy(SOURCES / "shop.c", tmp_path / "épicerie 100%.c")
    editor = Editor(machine, pathFormat="uri", linesStartAt1=False, columnsStartAt1=False)
    editor.launch(compile_program(source, "-O0"))
    number = line("sells") - 1
    reply = editor.request("setBreakpoints", source={"path": source.as_uri()}, lines=[number])
    editor.go("configurationDone")
    for place in reply["breakpoints"][0], editor.stack()[0]:
        assert (place["source"]["path"], place["line"]) == (source.as_uri(), number)
        assert place.get("column", 0) == 0
    editor.close()


def test_a_list_that_is_cut_short_says_so(on_host, editor, shop):
    run_to(editor, shop, "opens", "descend", "10500")
    reply = editor.request("stackTrace", threadId=editor.thread)
    assert reply["totalFrames"] > len(reply["stackFrames"]) == 10000
    names = list(editor.children(editor.evaluate("*(char (*)[10001])stock")))
    assert names[-2:] == ["[9998]", "..."]


def test_an_error_is_not_cleared_for_telemetry(editor):
    editor.order(command="launch", args={"program": "/home/private/{a}"})
    error = editor.receive(lambda message: message["type"] == "response")["body"]["error"]
    assert "/home/private/{a}" in error["format"].format(**error["variables"])
    assert not any(name.startswith("_") for name in error["variables"])


def test_run_in_terminal(editor, shop, machine):
    if not machine.is_host:
        pytest.skip("the terminal is on the host")
    arguments = {"program": shop, "args": ["tell", "x"], "console": "integratedTerminal"}
    editor.order(command="launch", args=arguments)
    request = editor.receive(lambda message: message["type"] == "request")
    keyboard, terminal = pty.openpty()
    ends = dict.fromkeys(["stdin", "stdout", "stderr"], terminal)
    with subprocess.Popen(request["arguments"]["args"], **ends) as lender:
        reply = {"seq": 99, "type": "response", "request_seq": request["seq"], "success": True}
        editor.send_raw(json.dumps({**reply, "command": "runInTerminal", "body": {}}))
        editor.response()
        os.write(keyboard, b"hello\n")
        assert editor.go("configurationDone")["exitCode"] == 6
        shown = b""
        while b"x|" not in shown:
            shown += os.read(keyboard, 4096)
        editor.request("disconnect")
    assert lender.returncode == 0
    os.close(keyboard)
    os.close(terminal)


def test_attach_pause_threads_and_disconnect(editor, shop, machine):
    with subprocess.Popen(machine.command([shop, "idle"]), stdout=subprocess.PIPE) as target:
        target.stdout.readline()
        pid = machine.pid(target)
        try:
            editor.request("attach", pid=pid)
            editor.event("initialized")
            editor.request("configurationDone")
            assert editor.request("evaluate", expression="apple.price")["result"] == "3"
            main, clerk = sorted(thread["id"] for thread in editor.request("threads")["threads"])
            assert editor.go("pause", threadId=clerk)["reason"] == "pause"
            assert editor.thread == clerk
            assert "idle" in [frame["name"] for frame in editor.stack(threadId=main)]
            editor.break_at("shop.c", "/* idles */")
            assert editor.go("continue")["threadId"] == clerk
            editor.request("setExpression", expression="is_open", value="0")
            editor.request("disconnect")
            assert target.wait() == 0
        finally:
            if target.poll() is None:
                machine.kill(pid, 9)


def test_a_launched_program_ends_with_the_adapter(machine, shop):
    editor = Editor(machine)
    editor.launch(shop, "idle")
    pid = editor.event("process")["systemProcessId"]
    editor.request("configurationDone")
    editor.close()
    with pytest.raises(ProcessLookupError):
        machine.kill(pid, 0)


def test_conditions_hit_counts_and_log_messages(editor, shop):
    editor.launch(shop)
    logged = {"logMessage": "{item->name} x {count}, {nope}", "hitCondition": "% 2"}
    set_ones = editor.break_at(
        "shop.c",
        ("/* prices */", logged),
        ("/* sells */", {"condition": 'count == 2 && item->name == "apple"'}),
        ("/* counts */", {"hitCondition": "==4"}),
        ("/* closes */", {"condition": "vists > 1"}),
        ("/* reprices */", {"hitCondition": "often"}),
    )
    assert [each["verified"] for each in set_ones] == [True, True, True, False, False]
    assert "hit count" in set_ones[4]["message"]
    editor.break_in("discount", condition="amount * 2 == 30")

    assert editor.go("configurationDone")["hitBreakpointIds"] == [set_ones[1]["id"]]
    while (misspelt := editor.event("breakpoint")["breakpoint"]).get("reason") != "failed":
        pass
    assert misspelt["id"] == set_ones[3]["id"] and "vists" in misspelt["message"]
    assert (editor.place(), editor.value("due")) == (("sell", line("sells")), "6")
    editor.go("continue")
    assert editor.value("i") == "4"
    assert editor.go("continue")["reason"] == "function breakpoint"
    assert editor.go("continue")["exitCode"] == 15
    messages = [text for text in editor.output("console").splitlines() if "apple" in text]
    assert [text.split(" ", 1)[1][:14] for text in messages] == ['"apple" x 2, <', '"apple" x 4, <']


def test_a_step_onto_a_breakpoint_stops_once(editor, shop):
    run_to(editor, shop, "prices")
    editor.break_at("shop.c", "/* sells */")
    editor.go("next")
    assert (editor.place()[1], editor.value("count")) == (line("sells"), "1")
    editor.go("continue")
    assert (editor.place()[1], editor.value("count")) == (line("sells"), "2")


def test_pending_until_the_library_loads(editor, shop, compile_program):
    library = compile_program(SOURCES / "tax.c", "-O0", "-shared", "-fPIC")
    editor.launch(shop, "load", library)
    [pending] = editor.break_at("tax.c", "/* taxes */")
    assert (pending["verified"], pending["reason"]) == (False, "pending")
    assert editor.go("configurationDone")["hitBreakpointIds"] == [pending["id"]]
    while not (changed := editor.event("breakpoint")["breakpoint"])["verified"]:
        pass
    assert (changed["id"], changed["line"]) == (pending["id"], line_of("tax.c", "taxes"))
    while editor.event("module")["module"]["path"] != str(library):
        pass
    modules = editor.request("modules")["modules"]
    assert (modules[0]["name"], modules[0]["symbolStatus"]) == ("shop", "debug info loaded")


def test_breakpoints_outlive_exec(editor, shop):
    editor.launch(shop, "exec")
    editor.break_in("main")
    editor.go("configurationDone")
    assert editor.value("argc") == "2"
    editor.go("continue")
    assert editor.value("argc") == "1"


def test_mapped_paths(editor, compile_program):
    program = compile_program(SOURCES / "shop.c", "-O0", f"-fdebug-prefix-map={SOURCES}=/far/away")
    editor.launch(program, sourceMap={"/far/away/": str(SOURCES)})
    assert editor.break_at("shop.c", "/* sells */")[0]["verified"]
    editor.go("configurationDone")
    assert editor.stack()[1]["source"] == {"name": "shop.c", "path": str(SOURCES / "shop.c")}


def test_variables(editor, shop):
    run_to(editor, shop, "sells", condition="count == 2")
    assert editor.values(editor.scope("Locals")) == {"due": "6"}
    assert editor.values(editor.scope("Locals", 1)) == {"i": "2", "visits": "1"}
    assert all(value[:2] == "0x" for value in editor.values(editor.scope("Registers")).values())
    item = editor.children(editor.scope("Arguments"))["item"]
    assert (item["type"], item["value"].split()[1]) == ("struct item *", "<apple>")
    pear = editor.children(editor.children(item)["next"])
    assert pear["name"]["value"].endswith(' "pear"')
    assert (pear["size"]["value"], pear["label"]["value"]) == ("LARGE", '"P"')
    assert (pear["price"]["evaluateName"], pear["next"]["variablesReference"]) == (
        "item->next->price",
        0,
    )

    stock = editor.children(editor.scope("Globals"))["stock"]
    assert stock["indexedVariables"] == 5000
    page = editor.values(stock, filter="indexed", start=3999, count=2)
    assert page == {"[3999]": "0", "[4000]": "3"}
    assert editor.values(stock, filter="named") == {}
    assert editor.evaluate("due * 4", context="watch", format={"hex": True})["result"] == "0x18"
    assert editor.evaluate("i", 1, context="hover")["result"] == "2"
    with pytest.raises(Refusal, match="did you mean price"):
        editor.evaluate("item->prize", context="repl")

    stale = editor.scope("Locals")
    editor.go("next")
    with pytest.raises(Refusal, match="before the program last ran"):
        editor.children(stale)


def test_setting_variables(editor, shop):
    def assign(parent, name, value):
        reference = parent["variablesReference"]
        return editor.request("setVariable", variablesReference=reference, name=name, value=value)

    run_to(editor, shop, "sells", condition="count == 5")
    assert assign(editor.scope("Arguments"), "count", "count + 10")["value"] == "15"
    item = editor.evaluate("*item")
    assert assign(item, "size", "LARGE")["value"] == "LARGE"
    assert assign(item, "label", '"ripe"')["value"] == '"ripe"'
    assert assign(editor.evaluate("stock"), "[7]", "-1")["value"] == "-1"
    with pytest.raises(Refusal, match="too short"):
        assign(item, "label", '"very ripe indeed"')
    assert editor.go("continue")["exitCode"] == 25


def test_variables_in_registers(editor, compile_program):
    editor.launch(compile_program(SOURCES / "shop.c", "-O1", "-fno-ipa-cp"))
    editor.break_in("discount")
    editor.go("configurationDone")
    assert editor.values(editor.scope("Arguments")) == {"amount": "15", "percent": "20"}
    frame = editor.stack(levels=1)[0]["id"]
    for name, value in ("amount", "2.5"), ("percent", "50"):
        reply = editor.request("setExpression", expression=name, value=value, frameId=frame)
        assert reply["value"] == value
    editor.go("continue")
    assert editor.output("stdout") == "sold 15 for 1.25\n"


def test_a_deep_stack_in_pages(editor, shop):
    run_to(editor, shop, "opens", "descend")
    assert [frame["name"] for frame in editor.stack(startFrame=3001, levels=2)] == [
        "descend",
        "main",
    ]
    assert editor.value("depth", 11) == "10"
    reply = editor.request("stackTrace", threadId=editor.thread, startFrame=3000, levels=20)
    assert reply["totalFrames"] == 3000 + len(reply["stackFrames"])


def test_memory_disassembly_and_instruction_breakpoints(editor, shop, machine):
    run_to(editor, shop, "sells")
    label = editor.evaluate("pear.label")["memoryReference"]
    data = base64.b64encode(b"ear").decode()
    written = editor.request("writeMemory", memoryReference=label, offset=1, data=data)
    assert written == {"bytesWritten": 3}
    read = editor.request("readMemory", memoryReference=label, count=5)
    assert base64.b64decode(read["data"]) == b"Pear\0"
    assert editor.request("readMemory", memoryReference="0x10", count=4)["unreadableBytes"] == 4
    first_page = int(machine.read(f"/proc/{editor.thread}/maps").split("-")[0], 16)
    edge = editor.request("readMemory", memoryReference=hex(first_page - 5), count=100)
    assert (edge["data"], edge["unreadableBytes"]) == ("", 5)

    pc = editor.stack()[0]["instructionPointerReference"]
    around = {"memoryReference": pc, "instructionOffset": -50, "instructionCount": 100}
    listing = editor.request("disassemble", **around)["instructions"]
    addresses = [int(each["address"], 16) for each in listing]
    assert len(set(addresses)) == 100 and addresses == sorted(addresses)
    assert (listing[50]["address"], listing[50]["symbol"]) == (pc, "sell")
    assert listing[50]["line"] == line("sells")

    specs = [{"instructionReference": each["address"]} for each in listing[52:58]]
    editor.request("setInstructionBreakpoints", breakpoints=specs)
    assert editor.request("disassemble", **around)["instructions"] == listing
    editor.go("next", granularity="instruction")
    assert editor.stack()[0]["instructionPointerReference"] == listing[51]["address"]
    assert editor.go("continue")["reason"] == "instruction breakpoint"
    assert editor.stack()[0]["instructionPointerReference"] == listing[52]["address"]


def test_signals(editor, shop):
    editor.launch(shop, "crash")
    stop = editor.go("configurationDone")
    assert (stop["reason"], stop["text"]) == ("exception", "SIGSEGV")
    assert "at 0x8, as when a null pointer" in stop["description"]
    assert (editor.place(), editor.value("sold > 0")) == (("crash", line("crashes")), "1")
    assert editor.request("exceptionInfo", threadId=editor.thread)["exceptionId"] == "SIGSEGV"
    editor.request("setExceptionBreakpoints", filters=["handled"])
    assert editor.go("restart")["description"] == "SIGUSR1: the program raised it itself"
    assert editor.go("continue")["exitCode"] == 139


def test_data_breakpoint_on_a_global_persists(editor, shop):
    run_to(editor, shop, "opens")
    globals_ = editor.scope("Globals")["variablesReference"]
    info = editor.request("dataBreakpointInfo", variablesReference=globals_, name="sold")
    assert (info["dataId"], info["canPersist"]) == ("sold", True)
    [watched] = watch(editor, {"dataId": "sold", "condition": "new > 5", "hitCondition": "2"})
    assert watched["verified"]
    for _ in range(2):
        stop = editor.go("continue" if editor.place()[0] == "shop" else "restart")
        assert (stop["reason"], stop["hitBreakpointIds"]) == ("data breakpoint", [watched["id"]])
        assert stop["description"] == f"sold: 6 -> 10, written in sell at shop.c:{line('sells')}"


def test_data_breakpoints_on_locals_and_through_pointers_persist(editor, shop):
    run_to(editor, shop, "opens")
    visits = data_id(
        editor, "visits", variablesReference=editor.scope("Locals")["variablesReference"]
    )
    price = data_id(
        editor, "price", variablesReference=editor.evaluate("basket")["variablesReference"]
    )
    specs = {"dataId": visits, "condition": "new == 3"}, {"dataId": price, "condition": "new == 2"}
    assert all(each["verified"] for each in watch(editor, *specs))
    for start in "continue", "restart":
        assert editor.go(start)["description"].startswith("visits: 2 -> 3, written in shop")
        assert editor.go("continue")["description"].startswith("basket->price: 1 -> 2")
    assert editor.go("continue")["exitCode"] == 15
    assert "has returned" in editor.output("console")


def test_data_breakpoints_on_bytes_and_reads(editor, shop):
    run_to(editor, shop, "opens")
    address = editor.evaluate("stock[4000]")["memoryReference"]
    bytes_ = data_id(editor, address, asAddress=True, bytes=4)
    assert data_id(editor, str(int(address, 16)), asAddress=True, bytes=4)
    watch(editor, {"dataId": bytes_, "accessType": "read"})
    assert editor.go("continue")["description"].startswith("stock[4000]: 15, read in shop")
    watch(editor, {"dataId": data_id(editor, "sold"), "accessType": "readWrite"})
    assert "read in shop" in editor.go("continue")["description"]


def test_a_data_breakpoint_that_cannot_be_set_says_why(editor, shop):
    run_to(editor, shop, "opens")
    info = editor.request("dataBreakpointInfo", name="apple.prize")
    assert info["dataId"] is None and "did you mean price" in info["description"]
    specs = {"dataId": "0x10/8"}, {"dataId": "sold", "condition": "new >"}, {"accessType": "write"}
    for refused in watch(editor, *specs):
        assert (refused["verified"], refused["reason"]) == (False, "failed") and refused["message"]


def test_a_data_breakpoint_waits_for_its_pointer(editor, shop):
    editor.launch(shop)
    [waiting] = watch(editor, {"dataId": data_id(editor, "basket->price")})
    assert waiting["reason"] == "pending"
    assert editor.go("configurationDone")["description"].startswith("basket->price: ")


def test_the_console_stops_at_a_watch(editor, shop):
    run_to(editor, shop, "opens")
    editor.evaluate(".stop --changes  sold  if(new > 5)", context="repl")
    for start in "continue", "restart":
        stop = editor.go(start)
        assert (stop["reason"], stop["description"][:12]) == ("data breakpoint", "sold: 3 -> 6")


def test_the_console_logs_a_watch_without_stopping(editor, shop):
    run_to(editor, shop, "opens")
    assert "logging sold" in editor.evaluate(".watch sold if new % 2", context="repl")["result"]
    editor.evaluate("watch visits", context="repl")
    editor.evaluate(".unwatch 3", context="repl")
    assert ".rwatch" in editor.evaluate(".help", context="repl")["result"]
    assert editor.go("continue")["event"] == "exited"
    logged = [body for body in editor.outputs if body.get("group") == "startCollapsed"]
    changes = [body["output"].split(",")[0] for body in logged]
    assert changes == ["sold: 0 -> 1", "sold: 1 -> 3", "sold: 10 -> 15"]
    assert logged[0]["line"] == line("sells") and "\n    from shop at" in editor.output("console")


def test_malformed_messages_get_an_error(editor, shop):
    bodies = ["{", "[]", '{"seq": 1, "type": "request"}', "[" * 5000, " " * (17 << 20)]
    bodies += ['{"seq": 1, "type": "request", "command": "launch", "arguments": 3}']
    for body in bodies:
        editor.send_raw(body)
        with pytest.raises(Refusal):
            editor.response()
    editor.order(raw="Content-Length: -1\r\n\r\n")
    with pytest.raises(Refusal, match="Content-Length"):
        editor.response()
    for command, arguments, words in [
        ("stepBack", {"threadId": 1}, "not supported"),
        ("stackTrace", {"threadId": 1}, "launch or attach first"),
        ("launch", {}, "needs program"),
        ("launch", {"program": "/nowhere/a"}, "No such file"),
        ("launch", {"program": shop, "args": "a b"}, "list of strings"),
        ("launch", {"program": shop, "cwd": "/nowhere"}, "cannot enter"),
        ("attach", {}, "needs pid"),
        ("source", {"source": {"path": "/far/a.c"}, "sourceReference": 0}, "sourceMap"),
    ]:
        with pytest.raises(Refusal, match=words):
            editor.request(command, **arguments)
    run_to(editor, shop, "sells")
    for command, arguments in [
        ("next", {"threadId": 1}),
        ("scopes", {"frameId": 2**40}),
        ("variables", {"variablesReference": "1"}),
        ("readMemory", {"memoryReference": "0x10", "count": 2**31}),
        ("writeMemory", {"memoryReference": "0x10", "data": "AAAA"}),
        ("disassemble", {"memoryReference": "main", "instructionCount": 1}),
    ]:
        with pytest.raises(Refusal):
            editor.request(command, **arguments)
    assert editor.go("continue")["exitCode"] == 15


def test_a_data_breakpoint_on_a_whole_array(editor, shop):
    run_to(editor, shop, "opens")
    [watched] = watch(editor, {"dataId": data_id(editor, "stock"), "condition": "new > 0"})
    assert watched["verified"]
    assert editor.go("continue")["description"].startswith("stock[4000]: 0 -> 3, written in")
