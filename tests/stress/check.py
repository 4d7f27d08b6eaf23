"""Compares the hits that debugdctl reported with the writes that the target logged."""

import collections
from dataclasses import dataclass
from typing import Any

from stress.log import Kind, Write

Event = dict[str, Any]
LOCKED, RACING, FUNCTION = "quiet.value", "busy.counter", "announce"


class Failure(Exception):
    """The product broke a promise."""


def require(condition: object, message: str) -> None:
    if not condition:
        raise Failure(message)


@dataclass
class Window:
    """The part of the log during which a watch was certainly armed."""

    start: int
    end: int
    execs: int  # of the program that was watched first
    follows_forks: bool

    def covers(self, write: Write) -> bool:
        if write.position < self.start or not 0 < write.end < self.end:
            return False
        if write.birth < 0:
            return self.follows_forks or write.execs == self.execs
        # A child that is older than the watch is armed a little later than its parent.
        return self.follows_forks and write.birth >= self.start


def brief(hit: Event) -> str:
    keys = ("seq", "watch", "pid", "tid", "old", "new", "uncertain", "syscall", "insn", "arguments")
    return str({key: hit[key] for key in keys if key in hit})


def require_all_seen(due: list[Write], seen: set[int]) -> None:
    missed = [write for write in due if write.position not in seen]
    require(not missed, f"{len(missed)} of {len(due)} have no hit, such as {missed[:3]}")


def check_calls(hits: list[Event], writes: list[Write], window: Window) -> None:
    """The target calls FUNCTION once for each write, with its position in the log."""
    seen: set[int] = set()
    for hit in hits:
        position = int(hit["arguments"]["index"])
        require(0 <= position < len(writes), f"there was no such call: {brief(hit)}")
        require(position not in seen, f"reported twice: {brief(hit)}")
        require(hit["tid"] == writes[position].tid, f"{brief(hit)} is {writes[position]}")
        seen.add(position)
    require_all_seen([write for write in writes if window.covers(write)], seen)


def check_locked(hits: list[Event], writes: list[Write], window: Window) -> None:
    """These writes never race, and each but a discard has a value of its own."""
    by_value = {write.new: write for write in writes if write.new}
    discarded = {write.old for write in writes if write.kind == Kind.DISCARD}
    seen: set[int] = set()
    latest: dict[int, int] = {}
    for hit in hits:
        old, new = int(hit["old"]), int(hit["new"])
        if not new:
            require(hit["uncertain"] or old in discarded, f"no such discard: {brief(hit)}")
            continue
        require(new in by_value, f"there was no such write: {brief(hit)}")
        write = by_value[new]
        require(write.position not in seen, f"reported twice: {brief(hit)}")
        require(hit["uncertain"] or old == write.old, f"wrong old value: {brief(hit)} is {write}")
        seen.add(write.position)
        if write.kind == Kind.DIRECT:
            require((hit["pid"], hit["tid"]) == (write.pid, write.tid), f"{brief(hit)} is {write}")
            require(latest.get(write.pid, -1) < write.position, f"out of order: {brief(hit)}")
            latest[write.pid] = write.position
    due = [write for write in writes if window.covers(write)]
    require_all_seen([write for write in due if write.kind in (Kind.DIRECT, Kind.VFORK)], seen)


def check_certainty(hits: list[Event], writes: list[Write]) -> None:
    """Calling every hit uncertain would pass the other checks. Without races, most are not."""
    bypassed = {write.new for write in writes if write.kind != Kind.DIRECT}
    plain = {each.new for each in writes if each.kind == Kind.DIRECT and each.old not in bypassed}
    doubts = [hit["uncertain"] for hit in hits if int(hit["new"]) in plain]
    require(sum(doubts) <= 2 + len(doubts) / 2, f"{sum(doubts)} of {len(doubts)} are uncertain")


def check_racing(hits: list[Event], writes: list[Write], window: Window) -> None:
    """Each thread has as many hits as it made increments, and the certain ones are its own."""
    made = collections.Counter(write.tid for write in writes)
    due = collections.Counter(write.tid for write in writes if window.covers(write))
    seen = collections.Counter(hit["tid"] for hit in hits)
    require(not due - seen, f"increments without a hit, by thread: {dict(due - seen)}")
    require(not seen - made, f"hits without an increment, by thread: {dict(seen - made)}")
    changes = {(write.tid, write.old, write.new) for write in writes}
    for hit in hits:
        change = (hit["tid"], int(hit["old"]), int(hit["new"]))
        require(hit["uncertain"] or change in changes, f"wrong values: {brief(hit)}")


def check_events(command: str, events: list[Event], writes: list[Write], window: Window) -> int:
    """Raises Failure, or returns the number of hits that it has checked."""
    hits = collections.defaultdict(list)
    for event in events:
        if event["event"] == "hit":
            hits[event["watch"]].append(event)
    total = sum(map(len, hits.values()))
    require(events and events[-1]["event"] == "summary", "there is no summary")
    counts = tuple(events[-1][key] for key in ("hits", "filtered", "lost"))
    require(counts == (total, 0, 0), f"{total} hits, but the summary is {events[-1]}")
    if command == "break":
        check_calls(hits[FUNCTION], writes, window)
    else:
        check_locked(hits[LOCKED], [each for each in writes if each.kind != Kind.RACING], window)
        check_racing(hits[RACING], [each for each in writes if each.kind == Kind.RACING], window)
        check_certainty(hits[LOCKED], writes)
    return total
