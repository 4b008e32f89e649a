"""Holds a trace against the samples that `programs/sampler/` took while it was recorded."""

import collections
import json
import marshal
import re
from dataclasses import dataclass, field

from harness.driver import output_of
from harness.truth import content, objects_in

# Of the scalars that sampled frames can reach, the share that may be uncertain.
MARKED_BOUND = 0.03
SCOPES = ("locals", "globals")
# The last is what only names such as `__loader__` reach, which is most of pytest.
GROUPS = (*SCOPES, "dunders")


@dataclass
class Findings:
    samples: int = 0
    # Scalars and types that were compared, and found right.
    agreed: int = 0
    # The scalars in the trace, and the uncertain ones, by the group of variables nearest to them.
    scalars: collections.Counter = field(default_factory=collections.Counter)
    marked: collections.Counter = field(default_factory=collections.Counter)
    # The uncertain scalars, by whether only dunders reach them and where their mark begins.
    origins: collections.Counter = field(default_factory=collections.Counter)
    # For each path, what was wrong at each step.
    wrong: dict = field(default_factory=lambda: collections.defaultdict(list))
    # For each type, where an instance shows none of its attributes and has no mark.
    hollow: dict = field(default_factory=lambda: collections.defaultdict(list))

    def share(self, *groups):
        marked, scalars = (sum(map(one.__getitem__, groups)) for one in (self.marked, self.scalars))
        return marked / max(scalars, 1)

    @property
    def has_few_marks(self):
        """pytest's own objects are so many that they could hide the program's marks."""
        return max(self.share(*GROUPS), self.share(*SCOPES)) < MARKED_BOUND


def summed_up(faults):
    return [
        f"{where} {first}" + f" (and {len(rest)} more times)" * bool(rest)
        for where, (first, *rest) in faults.items()
    ]


def spelled(path):
    """A path is a scope's name, or a pair of a path and one more part."""
    parts = []
    while type(path) is tuple:
        path, part = path
        parts.append(f"[{part}]" if type(part) is int else part)
    return path + "".join(reversed(parts))


def is_scalar(node):
    return "repr" in node and ("id" not in node or node["type"] == "bytearray")


def key_part(key):
    return f"[{key['repr'][:40] if is_scalar(key) else '<key>'}]"


def children(node):
    """Keys only name their values, as attributes' names do."""
    for group in ("members", "attrs"):
        for name, child in node.get(group, {}).items():
            yield f".{name}", child
    yield from enumerate(node.get("items", ()))
    for key, child in node.get("entries", ()):
        if not is_scalar(key):
            yield ".<key>", key
        yield key_part(key), child
    if "value" in node:
        yield ".<value>", node["value"]


def count_marks(row, objects, findings):
    """Each scalar counts once, by its shortest path. All in an uncertain object is uncertain."""
    pending, later, seen = collections.deque(), collections.deque(), set()
    for scope in SCOPES:
        for name in filter(is_judged, row[scope]):
            queue, group = (later, "dunders") if name.startswith("__") else (pending, scope)
            queue.append((group, (scope, f".{name}"), row[scope][name], None))
    while pending := pending or later:
        group, path, written, origin = pending.popleft()
        node = objects[written["ref"]] if "ref" in written else written
        if not origin and (written.get("uncertain") or node.get("uncertain")):
            origin = re.sub(r"\[\d+\]", "[*]", f"{spelled(path)} ({node['type']})")
        if is_scalar(node):
            findings.scalars[group] += 1
            if origin:
                findings.marked[group] += 1
                findings.origins[group == "dunders", origin] += 1
        elif "id" in node and node["id"] not in seen:
            seen.add(node["id"])
            pending.extend((group, (path, part), child, origin) for part, child in children(node))


def is_judged(name):
    """Not the temporaries of pytest's rewritten asserts, nor the whole of `builtins`."""
    return name != "__builtins__" and not name.startswith("@py")


class Comparison:
    """Follows every path that has no mark, through a sample and a step together."""

    def __init__(self, sample, row, objects, findings):
        self.wanted, self.objects = sample["objects"], objects
        self.place = f"at step {row['step']} in {row['function']}"
        self.findings, self.pending, self.compared = findings, collections.deque(), set()
        for scope in SCOPES:
            is_whole = not row.get(f"{scope}_marks")
            self.namespace(scope, sample[scope], row[scope], is_whole)
        while self.pending:
            self.value(*self.pending.popleft())

    def report(self, path, fault):
        self.findings.wrong[spelled(path)].append(f"{fault}, {self.place}")

    def resolve(self, node):
        return self.objects[node["ref"]] if "ref" in node else node

    def is_uncertain(self, node):
        return node.get("uncertain") or self.resolve(node).get("uncertain")

    def namespace(self, path, want, got, is_whole):
        if is_whole and (missing := sorted(filter(is_judged, want.keys() - got.keys()))):
            self.report(path, f"lacks {missing!s:.100}")
        for name in filter(is_judged, got):
            if name in want:
                self.pending.append(((path, f".{name}"), want[name], got[name]))
            elif not self.is_uncertain(got[name]):
                self.report(path, f"should not have {name}")

    def value(self, path, want, got):
        if self.is_uncertain(got):
            return
        got = self.resolve(got)
        node = {"type": want[0], "repr": want[1]} if type(want) is tuple else self.wanted[want]
        if node["type"] != got["type"] or (type(want) is tuple and not self.reads_as(want, got)):
            shown, true = (one.get("repr", f"a {one['type']}") for one in (got, node))
            self.report(path, f"is {shown:.80}, and was {true:.80}")
            return
        self.findings.agreed += 1
        if type(want) is int and "id" in got and (want, got["id"]) not in self.compared:
            self.compared.add((want, got["id"]))
            self.parts(path, node, got)

    def reads_as(self, want, got):
        omitted = got.get("omitted")
        if omitted is True or want[1] == got["repr"]:
            return True
        if want[0] not in ("int", "str", "bytes", "bytearray"):
            return False
        true, shown = content(*want), content(got["type"], got["repr"])
        return true[:-omitted] == shown if omitted else true == shown

    def parts(self, path, want, got):
        omitted = got.get("omitted", 0)
        if want.get("attrs") and "attrs" not in got and not omitted:
            self.findings.hollow[got["type"]].append(f"as {spelled(path)}, {self.place}")
        elif "attrs" in want:
            self.namespace(path, want["attrs"], got.get("attrs", {}), is_whole=omitted is not True)
        for name, member in got.get("members", {}).items():
            if name in want.get("members", ()):
                self.pending.append(((path, f".{name}"), want["members"][name], member))
        if "value" in want and "value" in got:
            self.pending.append(((path, ".<value>"), want["value"], got["value"]))
        group = "entries" if "entries" in want else "items"
        if group not in want:
            return
        true, shown = want[group], got.get(group, [])
        if omitted is not True and len(shown) + omitted != len(true):
            self.report(path, f"has {len(shown) + omitted} {group}, and had {len(true)}")
        elif group == "entries":
            for (true_key, true_value), (key, value) in zip(true, shown, strict=False):
                self.pending.append(((path, ".<key>"), true_key, key))
                self.pending.append(((path, key_part(key)), true_value, value))
        elif want["is_set"]:
            self.members(path, true, shown)
        else:
            for index, pair in enumerate(zip(true, shown, strict=False)):
                self.pending.append(((path, index), *pair))

    def members(self, path, true, shown):
        """A set's order is no part of its value, but it is what pairs the objects in it."""
        scalars = {member for member in true if type(member) is tuple}
        others = []
        for member in shown:
            if (member.get("type"), member.get("repr")) in scalars:
                self.findings.agreed += 1
            else:
                others.append(member)
        left = scalars - {(member.get("type"), member.get("repr")) for member in shown}
        unmatched = [member for member in true if type(member) is int or member in left]
        for pair in zip(unmatched, others, strict=False):
            self.pending.append(((path, ".<member>"), *pair))


def step_of(recording, sample, mark):
    """The first step from the mark on that is where the sample was taken."""
    for row in recording.dump("--from", str(mark), "--to", str(mark + sample["lag"])):
        if (row["event"], row["file"], row["line"], row["function"]) == sample["place"]:
            return row["step"]
    raise AssertionError(f"no step at {sample['place']} follows the mark at step {mark}")


def judge(recording, folder):
    """`folder` holds the samples. Each is deleted once it is judged, as they are large."""
    request = json.dumps({"request": "marks"}) + "\n"
    answer = output_of(recording.binary, "replay", "--json", recording.path, stdin=request)
    marks = [mark["step"] for mark in json.loads(answer.splitlines()[-1])["marks"]]
    assert len(marks) == len(list(folder.iterdir())), "a sample or a mark is missing"
    findings = Findings(samples=len(marks))
    for number, mark in enumerate(marks):
        file = folder / f"{number}.marshal"
        sample = marshal.loads(file.read_bytes())
        file.unlink()
        assert "error" not in sample, sample["error"]
        row = recording.values_at(step_of(recording, sample, mark))
        objects = objects_in(row, {})
        Comparison(sample, row, objects, findings)
        count_marks(row, objects, findings)
    return findings
