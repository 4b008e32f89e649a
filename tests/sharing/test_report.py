"""`ttd report`."""

import re

ORDERS = """\
import json, os

class Order:
    def __init__(self, items):
        self.items, self.note = items, "unrelated"

def average(order, discount):
    total = sum(order.items)
    return total / len(order.items)

def load(path, text):
    return json.loads(text, object_hook=lambda found: average(Order(found["items"]), 0.5))

print("reading", __file__)
load(["padding" * 19, __file__], '{"items": []}')
"""


def report(ttd, recording, *options):
    done = ttd.run("report", recording.path, *options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def outside_fences(markdown):
    """The lines that CommonMark reads as Markdown."""
    lines, fence = [], None
    for line in markdown.splitlines():
        if fence:
            fence = None if re.fullmatch(rf" {{0,3}}{fence}`*\s*", line) else fence
        elif opening := re.fullmatch("(```+)text", line):
            fence = opening[1]
        elif line:
            lines.append(line)
    assert fence is None
    return lines


def test_a_report_tells_of_the_failure(ttd, python):
    recording = ttd.record(python, ttd.write("orders.py", ORDERS), "--fast")
    markdown = report(ttd, recording)
    for expected in [
        "Exception  ZeroDivisionError(",
        "At         orders.py:9 in average",
        " orders.py --fast\n",
        f"Python     {python.name}",
        "/json/decoder.py",
        "| order.items = []",
        "| discount = 0.5",
        "orders.py:8 in average: total = sum(order.items)",
        "reading <ttd:cwd>/orders.py",
    ]:
        assert expected in markdown
    assert str(ttd.folder)[:8] not in markdown

    assert ttd.run("share", recording.path, "-o", "bug.zip").returncode == 0
    assert ttd.run("report", "bug.zip").stdout == markdown


def test_a_report_tells_of_a_signal_or_of_no_failure(ttd, one_python):
    crashing = ttd.write("crash.py", "import ctypes\naddress = 0\nctypes.string_at(address)\n")
    markdown = report(ttd, ttd.record(one_python, crashing))
    assert "Killed by signal SIGSEGV" in markdown
    assert "| address = 0" in markdown
    markdown = report(ttd, ttd.record(one_python, ttd.write("fine.py", "a = 1\n")))
    assert "with exit status 0" in markdown
    assert "Stack at the last step" in markdown


def test_recorded_text_stays_text_and_fits_an_issue(ttd, one_python):
    program = r"""
bait = "```\n````\n~~~\n@octocat <img src=x> [a](b)\r```\x1b[2J\u202e"
def odd(depth, a=bait * 99, b="\U0001f600" * 999, c="`" * 999, d="\0" * 999):
    return even(depth - 1)
def even(depth, a=bait * 99, b="\U0001f600" * 999, c="`" * 999, d="\0" * 999):
    if depth < 0:
        print(("`" * 999 + "\n") * 99, bait)
        raise type(bait, (Exception,), {})(3)
    return odd(depth)
even(200)
"""
    markdown = report(ttd, ttd.record(one_python, ttd.write("@a`b.py", program), "\n```\n# x"))
    assert "@octocat" in markdown
    assert len(markdown.encode()) <= 65_536
    assert not re.search("[\0-\t\v-\x1f\x7f\u202e]", markdown)
    assert outside_fences(markdown) == [
        "### Run",
        "### Stack at the failure, innermost last",
        "### Last steps",
        "### Last output",
    ]


def test_a_trace_made_without_redaction_says_so(ttd, one_python):
    recording = ttd.record(one_python, "--no-redact", ttd.write("fine.py", "a = 1\n"))
    assert "--no-redact" in report(ttd, recording)
    assert "--no-redact" in ttd.run("share", recording.path).stdout
