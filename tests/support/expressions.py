"""Starts a program that waits, and asks tests/tools/expr about it."""

import contextlib
import subprocess

from support.symbols import PIPES, Probe, await_sleep, probe

INVALID, NOT_FOUND, UNSUPPORTED, UNAVAILABLE = 1, 2, 5, 6


class ExpressionProbe(Probe):
    tool = "expr"

    def get(self, verb, argument=""):
        reply = self.ask(verb, argument)
        assert "error" not in reply, f"{verb} {argument}: {reply['error']}"
        return reply

    def value(self, text):
        return self.get("watch", text)["value"]

    def values(self, texts):
        """Each one's value, or else its error."""
        replies = {text: self.ask("watch", text) for text in texts}
        return {text: reply.get("error") or reply["value"] for text, reply in replies.items()}

    def holds(self, condition, verb="if"):
        return {0: False, 1: True, 2: None}[self.get(verb, condition)["result"]]


@contextlib.contextmanager
def probed(*command, env=None, before=lambda pid: None):
    """The program writes a line when it is ready, and then reads. `before` is run on it first."""
    with subprocess.Popen(command, env=env, **PIPES) as target:
        target.stdout.readline()
        await_sleep(target.pid)
        before(target.pid)
        with probe(target.pid, kind=ExpressionProbe) as started:
            assert started.opened == {}
            yield started
