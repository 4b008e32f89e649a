"""Holds the values in a trace against those that `oracle.py` sees."""

import ast
import collections
import itertools
import json
import marshal
import sys
from pathlib import Path

from harness.driver import output_of, run

ORACLE = Path(__file__).with_name("oracle.py")
CONTENT = {"items", "members", "entries", "attrs", "class_attrs"}
ENDS_OF_ITERATION = ("StopIteration", "StopAsyncIteration")
NO_ALLOWANCE = {"TTD_ALLOWANCE_PERCENT": "0"}

sys.set_int_max_str_digits(0)
sys.setrecursionlimit(20_000)


class Mismatch(AssertionError):
    """ttd and plain Python disagree. Its path grows as it leaves the comparison."""

    def within(self, place):
        self.args = (f"{place}{self.args[0]}",)
        return self


def objects_in(value, found):
    if type(value) is dict:
        if type(value.get("id")) is int:
            found[value["id"]] = value
        value = value.values()
    for child in value:
        if type(child) in (dict, list):
            objects_in(child, found)
    return found


def content(kind, text):
    if kind == "bytearray":
        text = text.removeprefix("bytearray")
    return ast.literal_eval(text) if kind in ("int", "str", "bytes", "bytearray") else text


class Step:
    """Walks the two object graphs of one step together; aliasing must match too."""

    def __init__(self, want, got, allowed, tally):
        self.wanted, self.row, self.allowed, self.tally = want["objects"], got, allowed, tally
        self.gotten, self.compared, self.ids, self.addresses = {}, set(), {}, {}
        for scope, key in [("locals", "locals"), ("class_body", "locals"), ("globals", "globals")]:
            if scope in want:
                marks = got.get(f"{key}_marks", {})
                self.namespace(key, want[scope], got[key], marks, scope != "class_body")
        if "value" in want:
            self.child("the result", want["value"], got.get("value", {}))
        if "exception" in want and want["exception"] != self.resolve(got["exception"])["type"]:
            raise Mismatch(f"the exception should be {want['exception']}")

    def resolve(self, node):
        if "ref" not in node:
            return node
        if node["ref"] not in self.gotten:
            objects_in(self.row, self.gotten)
        return self.gotten[node["ref"]]

    def has(self, mark, node):
        if node.get(mark) and mark not in self.allowed:
            raise Mismatch(f" is {mark}, and should be exact")
        self.tally[mark] += bool(node.get(mark))
        return node.get(mark)

    def namespace(self, label, want, got, marks, is_whole=True):
        is_doubtful = marks and (self.has("uncertain", marks) or self.has("omitted", marks))
        if not is_doubtful and want.keys() != got.keys():
            names = {name for name in got if name[:2] != "__" and name.isidentifier()}
            if missing := want.keys() - names:
                raise Mismatch(f"{label} lacks {sorted(missing)}")
            extra = [name for name in names - want.keys() if not self.has("uncertain", got[name])]
            if is_whole and extra:
                raise Mismatch(f"{label} should not have {sorted(extra)}")
        for name, value in want.items():
            if name in got:
                self.child(f"{label}.{name}", value, got[name])

    def child(self, label, want, got):
        if len(got) == 2 and want == (got.get("type"), got.get("repr")):
            return
        try:
            self.value(want, got)
        except Mismatch as mismatch:
            raise mismatch.within(f"[{label}]" if type(label) is int else label) from None

    def value(self, want, got):
        if "id" in got:
            self.gotten[got["id"]] = got
        node = {"type": want[0]} if type(want) is tuple else self.wanted[want]
        is_judged = type(want) is tuple or not CONTENT.isdisjoint(node)
        written, got = got, self.resolve(got)
        if "uncertain" in written or "uncertain" in got:
            if is_judged:
                self.has("uncertain", {"uncertain": True})
            return
        if node["type"] != got.get("type"):
            raise Mismatch(f" is {got!r:.100}, expected {node['type']} {want!r:.60}")
        omitted = is_judged and "omitted" in got and self.has("omitted", got)
        if omitted is True or not is_judged:
            return
        if type(want) is tuple:
            self.scalar(content(*want), content(got["type"], got["repr"]), omitted)
            return
        given = got["id"]
        if node["mutable"]:
            pair = self.ids.setdefault(want, given), self.addresses.setdefault(given, want)
            if pair != (given, want):
                raise Mismatch(" has the wrong identity")
        if (want, given) not in self.compared:
            self.compared.add((want, given))
            self.tally["objects"] += 1
            self.parts(node, got, omitted)

    def scalar(self, want, got, omitted):
        if omitted and len(got) + omitted == len(want):
            want = want[: len(got)]
        elif omitted:
            raise Mismatch(f" has length {len(got)} + {omitted}, expected {len(want)}")
        if want != got:
            raise Mismatch(f" is {got!r:.400}, expected {want!r:.400}")

    def parts(self, want, got, omitted):
        for ours, theirs in [("items", "items"), ("members", "items"), ("entries", "entries")]:
            if ours in want and len(got[theirs]) + omitted != len(want[ours]):
                raise Mismatch(f" has {len(got[theirs])} + {omitted}, expected {len(want[ours])}")
        if "items" in want:
            for index, (ours, theirs) in enumerate(zip(want["items"], got["items"], strict=False)):
                self.child(index, ours, theirs)
        elif "entries" in want:
            pairs = zip(want["entries"], got["entries"], strict=False)
            for index, (ours, theirs) in enumerate(pairs):
                self.child(index, ours[0], theirs[0])
                self.child(index, ours[1], theirs[1])
        elif "members" in want:
            self.members(want["members"], got["items"])
        if "attrs" in want:
            self.namespace("", want["attrs"], got.get("attrs", {}), {})
        if "class_attrs" in want:
            self.namespace("", want["class_attrs"], got.get("attrs", {}), {}, is_whole=False)
            if extra := got.get("attrs", {}).keys() - set(want["class_names"]):
                raise Mismatch(f" should not have {sorted(extra)}")
        if "value" in want:
            self.child("", want["value"], got["value"])

    def members(self, want, got):
        """The order of a set can depend on addresses, so each member may match any other."""
        left = dict.fromkeys(want)
        for member in got:
            if left.pop((member.get("type"), member.get("repr")), False) is None:
                continue
            match = next((ours for ours in left if self.matches(ours, member)), None)
            if match is None:
                raise Mismatch(f" should not have the member {member!r:.100}")
            if "uncertain" not in self.resolve(member):
                del left[match]

    def matches(self, want, got):
        before = set(self.compared), dict(self.ids), dict(self.addresses)
        try:
            self.value(want, got)
        except Mismatch:
            self.compared, self.ids, self.addresses = before
            return False
        return True


class Run:
    """What must hold across steps: a frame, and an object, keeps one id."""

    def __init__(self, allowed):
        self.allowed, self.tally = allowed, collections.Counter()
        self.frames, self.serials, self.addresses, self.previous = {}, {}, {}, {}
        # The first in each file.
        self.mismatches = {}

    def step(self, want, got):
        """Returns whether the two runs are still at the same place."""
        line = None if got["event"] == "call" else got["line"]
        is_in_step = want["place"] == (got["event"], got["function"], line, got["depth"])
        where = f"step {got['step']}, {got['event']} at {got['file']}:{got['line']}: "
        if not is_in_step:
            self.mismatches[None] = f"{where}expected {want['place']}"
            return False
        try:
            self.compare(want, got)
        except Mismatch as mismatch:
            self.mismatches.setdefault(got["file"], f"{where}{mismatch}")
        return True

    def compare(self, want, got):
        ours, theirs = want["frame"], got["frame"]
        pair = self.frames.setdefault(ours, theirs), self.serials.setdefault(theirs, ours)
        if pair != (theirs, ours):
            raise Mismatch("the frame has the wrong identity")
        if "objects" not in want or "globals" not in got:
            return
        ids = Step(want, got, self.allowed, self.tally).ids
        self.tally["steps"] += 1
        for address, given in ids.items():
            if self.addresses.setdefault(given, address) != address:
                raise Mismatch(f"id {given} named another object earlier")
            if address in self.previous:
                self.tally["kept" if self.previous[address] == given else "renamed"] += 1
        self.previous = ids


def expected_steps(ttd, python, folder, *program, stride=1):
    output = ttd.folder / "oracle.marshal"
    done = run(python, ORACLE, output, folder, str(stride), *program, cwd=ttd.folder)
    assert output.exists(), done.stderr
    return marshal.loads(output.read_bytes())


def is_judged(row):
    """Loops may end with or without a visible StopIteration."""
    if raised := row.get("exception"):
        raised = objects_in(row, {})[raised["ref"]] if "ref" in raised else raised
        return raised["type"] not in ENDS_OF_ITERATION
    return bool(row["line"]) or row["event"] != "line"


def recorded_steps(recording):
    lines = output_of(recording.binary, "dump", "--values", recording.path).split("\n")[:-1]
    return filter(is_judged, map(json.loads, lines))


def sampled_steps(recording, stride):
    """Every step, with values in those that the oracle gives them for this stride."""
    for number, row in enumerate(recording.dump()):
        yield row if number % stride else recording.values_at(row["step"])


def assert_true(expected, rows, allowed=()):
    """`allowed` are the marks that excuse a value. Returns counts of what was compared."""
    comparison, count = Run(allowed), 0
    for want, got in itertools.zip_longest(expected, rows):
        assert want and got, f"after {count} steps, one side has ended and not the other"
        if not comparison.step(want, got):
            break
        count += 1
    if comparison.mismatches:
        raise Mismatch("\n".join(comparison.mismatches.values()))
    assert count, "no steps"
    # A reused address rightly gets a new id, and the oracle cannot tell when: judge the bulk.
    assert comparison.tally["renamed"] <= comparison.tally["kept"], "objects do not keep their ids"
    return comparison.tally
