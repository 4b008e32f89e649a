"""`ttd share` shows what may still be a secret, and `--redact` removes it."""

import re

import pytest

from harness.driver import Recording
from harness.records import decompressed

MISSED = "Kx7pQ2mZw9Rt4vB8"
PROGRAM = """\
import hashlib, sys
def main(handle):
    password = f"Zq7v{48151623}"
    url = f"postgres://app:{password}@db/shop"
    ids = [hashlib.md5(b"%d" % number).hexdigest() for number in range(300)]
    page = "." * 300 + handle[:5]
    page += handle[5:]
    door, hostile = "pin 4711", "\\x1b[2JW3nX9kLq\\u202eT5yH8cVj"
    print("using", handle)
    raise ValueError(f"no answer for {handle} at {door}")
main(sys.argv[1])
"""


def record(ttd, python, *options):
    return ttd.record(python, *options, ttd.write("app.py", PROGRAM), MISSED)


def share(ttd, recording, *options):
    done = ttd.run("share", recording.path, "-o", "copy.ttd", *options)
    assert done.returncode == 0, done.stderr
    return Recording(ttd.binary, ttd.folder / "copy.ttd", done)


def listed(copy):
    closing = copy.done.stdout.split("\n\n")[-1]
    assert "cannot recognise every secret" in closing and "--redact TEXT" in closing
    return re.findall(r"^  (.*)", closing, re.MULTILINE)


def test_a_missed_secret_is_listed_among_many_ids(ttd, one_python):
    copy = share(ttd, record(ttd, one_python))
    assert listed(copy).count(MISSED) == 1 and len(listed(copy)) == 8
    assert "\x1b" not in copy.done.stdout and "\u202e" not in copy.done.stdout


def test_a_copy_with_nothing_to_list_promises_nothing(ttd, one_python):
    copy = share(ttd, ttd.record(one_python, ttd.write("app.py", "greeting = 'good morning'")))
    assert listed(copy) == []
    assert "does not prove" in copy.done.stdout


def test_redact_removes_texts_and_keeps_the_other_labels(ttd, one_python):
    recording = record(ttd, one_python)
    before, options = recording.path.read_bytes(), ["--redact", MISSED, "--redact", "4711"]
    copy = share(ttd, recording, *options)
    assert copy.done.stderr == "" and MISSED not in copy.done.stdout
    content = decompressed(copy.path.read_bytes())
    assert MISSED[5:].encode() not in content and b"pin 4711" not in content
    assert recording.path.read_bytes() == before

    questions = ["p url", "p handle", "p door"]
    url, handle, door = (answer["text"] for answer in copy.replay(*questions))
    assert url == recording.replay("p url")[0]["text"]
    assert len(set(re.findall(r"<redacted:\d+>", url + handle + door))) == 3
    assert copy.info()["redacted"] == recording.info()["redacted"] | {"requested": 2}

    assert MISSED in ttd.run("report", recording.path).stdout
    report = ttd.run("report", recording.path, *options).stdout
    assert "no answer for <redacted:" in report and not re.search(f"{MISSED}|4711", report)


def test_redact_on_a_trace_that_kept_its_secrets_still_warns(ttd, one_python):
    copy = share(ttd, record(ttd, one_python, "--no-redact"), "--redact", MISSED)
    assert MISSED.encode() not in decompressed(copy.path.read_bytes())
    assert "--no-redact" in copy.done.stdout and copy.info()["redaction"] == "off"


@pytest.mark.parametrize(
    ("text", "status", "said"), [("", 2, "empty"), ("-mistyped", 0, "number 1")]
)
def test_a_text_that_removes_nothing_is_named(ttd, one_python, text, status, said):
    done = ttd.run("share", ttd.record(one_python, "-c", "pass").path, "--redact", text)
    assert done.returncode == status and said in done.stderr
