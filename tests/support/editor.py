"""An editor's side of a debugging session. Every message that it gets is checked against the
protocol's schema; DAP_SCHEMA may name a copy of debugAdapterProtocol.json to use for that."""

import functools
import json
import os
import subprocess
from pathlib import Path

import jsonschema

from support import ctl
from support.build import BUILD, PROGRAMS, ROOT

SOURCES = PROGRAMS / "ide"


@functools.cache
def definitions():
    text = Path(os.environ.get("DAP_SCHEMA", BUILD / "dap/schema.json")).read_text()
    # TypeScript has no integers, and every number that the adapter sends is one.
    text = text.replace("DebugProtocol.", "").replace('"type": "number"', '"type": "integer"')
    return json.loads(text)["definitions"]


@functools.cache
def validator(name):
    schema = {"$ref": f"#/definitions/{name}", "definitions": definitions()}
    return jsonschema.Draft4Validator(schema)


def validate(message):
    name = message.get("event") or message["command"]
    name = "Error" if message.get("success") is False else name[0].upper() + name[1:]
    validator(name + message["type"].title()).validate(message)


def line_of(source, mark):
    return ctl.line_of(SOURCES / source, mark)


class Refusal(Exception):
    pass


class Editor:
    def __init__(self, machine, wrapper=(), **capabilities):
        adapter = machine.command([*map(str, wrapper), machine.program("debugd-dap")])
        self.process = subprocess.Popen(
            ["node", ROOT / "tests/dap/bridge.js", *adapter],
            env={**os.environ, "NODE_PATH": str(BUILD / "dap/node_modules")},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self.waiting, self.outputs, self.sequence, self.thread = [], [], 0, None
        self.capabilities = self.request("initialize", adapterID="debugd", **capabilities)

    def close(self):
        self.process.stdin.close()
        for line in self.process.stdout:
            validate(json.loads(line))
        assert self.process.wait() == 0

    def order(self, **order):
        print(json.dumps(order, default=str), file=self.process.stdin, flush=True)

    def send_raw(self, body):
        self.order(raw=f"Content-Length: {len(body.encode())}\r\n\r\n{body}")

    def receive(self, matches):
        while not (found := [message for message in self.waiting if matches(message)]):
            line = self.process.stdout.readline()
            assert line, "the adapter has ended"
            message = json.loads(line)
            validate(message)
            self.sequence += 1
            assert message["seq"] == self.sequence
            if message.get("event") == "output":
                self.outputs.append(message["body"])
            self.waiting.append(message)
        self.waiting.remove(found[0])
        return found[0]

    def response(self):
        response = self.receive(lambda message: message["type"] == "response")
        if not response["success"]:
            raise Refusal(response["message"])
        return response.get("body")

    def request(self, command, **arguments):
        self.order(command=command, args=arguments)
        return self.response()

    def event(self, *names):
        message = self.receive(lambda message: message.get("event") in names)
        return {"event": message["event"], **message.get("body", {})}

    def output(self, category):
        return "".join(body["output"] for body in self.outputs if body["category"] == category)

    def launch(self, program, *arguments, **configuration):
        self.request("launch", program=program, args=arguments, **configuration)
        self.event("initialized")

    def break_at(self, source, *breakpoints):
        """A breakpoint is given as the text of its line, or as that text and further fields."""
        pairs = [(each, {}) if isinstance(each, str) else each for each in breakpoints]
        specs = [{"line": line_of(source, mark), **fields} for mark, fields in pairs]
        reply = self.request("setBreakpoints", source={"path": SOURCES / source}, breakpoints=specs)
        return reply["breakpoints"]

    def break_in(self, *functions, **fields):
        specs = [{"name": name, **fields} for name in functions]
        return self.request("setFunctionBreakpoints", breakpoints=specs)["breakpoints"]

    def go(self, command, **arguments):
        """Resumes, and returns the stopped or exited event."""
        if command not in ("configurationDone", "restart"):
            arguments = {"threadId": self.thread, **arguments}
        self.request(command, **arguments)
        return self.stop()

    def stop(self):
        event = self.event("stopped", "exited")
        self.thread = event.get("threadId")
        return event

    def stack(self, **arguments):
        return self.request("stackTrace", **{"threadId": self.thread, **arguments})["stackFrames"]

    def place(self):
        [frame] = self.stack(levels=1)
        return frame["name"], frame["line"]

    def scope(self, name, depth=0):
        scopes = self.request("scopes", frameId=self.stack(levels=depth + 1)[depth]["id"])["scopes"]
        return next(scope for scope in scopes if scope["name"] == name)

    def children(self, parent, **arguments):
        reference = parent["variablesReference"]
        found = self.request("variables", variablesReference=reference, **arguments)["variables"]
        return {variable["name"]: variable for variable in found}

    def values(self, parent, **arguments):
        return {name: child["value"] for name, child in self.children(parent, **arguments).items()}

    def evaluate(self, text, depth=0, **arguments):
        frame = self.stack(levels=depth + 1)[depth]["id"]
        return self.request("evaluate", expression=text, frameId=frame, **arguments)

    def value(self, text, depth=0):
        return self.evaluate(text, depth)["result"]
