"""Redaction, held against every decompressed byte of a trace."""

import json
import os
import re
import signal
import subprocess
import time
import zipfile

import pytest

from harness.driver import ENVIRONMENT, TIMEOUT_SECONDS, Recording, output_of
from harness.records import decompressed

ROUTE_NAMES = """environment child late argument option literal local cell attribute slot key
    header url token key_line json long bytearray output list"""
ROUTES = ROUTE_NAMES.split()
SECRETS = {route: f"Zq{number}xV{route.title()}7wK3mP" for number, route in enumerate(ROUTES)}
SECRETS["token"] = "ghp_" + "Ab3dE5gH7j" * 3 + "K9mN1p"
SECRETS["key_line"] = "MIIEvQIBADANBgkq" + "hkiG9w0BAQEFAASC" * 3
SECRETS["list"] += "\\'é"
# Each secret is read backwards, so that nothing but its own route gives it away.
PROGRAM = """\
import json, os, subprocess, sys
def get(route):
    with open(route) as file:
        return file.read()[::-1]
class Account:
    def __init__(self):
        self.user = "alice-in-the-clear"
class Client:
    __slots__ = ("host", "api_key")
def login(password):
    return len(password)
def signer(secret):
    return lambda: len(secret)
def busy():
    for number in range(30_000):
        text = str(number)
DB_PASSWORD = "LITERAL"
def main():
    account, settings, early = Account(), {"host": "db"}, "x " + get("local")
    busy()
    seen = os.environ["DEPLOY_TOKEN"]
    child = "import os; copy = os.environ['CHILD_SECRET']; print(copy)"
    subprocess.run(f"CHILD_SECRET=$(cat child.plain) {sys.executable} -c \\"{child}\\"", shell=True)
    late = get("late")
    os.environ["SERVICE_TOKEN"] = late
    arguments = sys.argv[1:]
    login(get("local"))
    sign = signer(get("cell"))
    account.password = get("attribute")
    client = Client()
    client.api_key = get("slot")
    settings["client_secret"] = get("key")
    headers = [(b"Authorization", b"Basic " + get("header").encode())]
    url = "postgres://app:" + get("url") + "@db/shop"
    note = "found " + get("token")
    pem = "-----BEGIN PRIVATE KEY-----\\n" + get("key_line") + "\\n-----END PRIVATE KEY-----\\n"
    body = json.dumps({"a": 1})[:-1] + ', "password": "' + get("json") + '"}'
    page = "é" * 300
    page += get("long")[:9]
    page += get("long")[9:] + " end"
    packet = bytearray(b"." * 55 + get("bytearray").encode())
    for letter in get("output"):
        sys.stdout.write(letter)
    passwords = [get("long"), get("bytearray"), get("output"), get("list")]
    shown = repr(passwords)
    if os.path.exists("wait"):
        print("\\nready", os.getpid(), flush=True)
        sys.stdin.read()
    quantity = 0
    raise ValueError(f"cannot log in with {seen} for {quantity} items")
main()
""".replace("LITERAL", SECRETS["literal"])
ARGUMENTS = ["app.py", "--password", SECRETS["argument"], f"--api-key={SECRETS['option']}"]
VARIABLES = {"DEPLOY_TOKEN": SECRETS["environment"], "HARMLESS": "an-unread-variable"}


def leaks(file):
    """The routes of which a secret's start or end is there."""
    content = decompressed(file)
    ends = {route: (secret[:9], secret[-11:]) for route, secret in SECRETS.items()}
    return [route for route in ROUTES if any(end.encode() in content for end in ends[route])]


def plant(ttd):
    for route, secret in SECRETS.items():
        ttd.write(route, secret[::-1])
    ttd.write("child.plain", SECRETS["child"])
    ttd.write("app.py", PROGRAM)


def last_locals(recording, function="main"):
    step = [row for row in recording.dump() if row["function"] == function][-1]["step"]
    return recording.values_at(step)["locals"]


def test_twenty_secrets_stay_out_of_a_shared_trace(ttd, python):
    plant(ttd)
    recording = ttd.record(python, *ARGUMENTS, env=VARIABLES)
    assert SECRETS["environment"] in recording.done.stderr
    assert len(ROUTES) == 20
    assert leaks(recording.path.read_bytes()) == []
    assert b"an-unread-variable" not in decompressed(recording.path.read_bytes())
    assert recording.path.stat().st_mode & 0o077 == 0
    assert not list(ttd.folder.glob(".ttd-*"))

    output_of(ttd.binary, "share", recording.path, "-o", ttd.folder / "bug.zip")
    with zipfile.ZipFile(ttd.folder / "bug.zip") as archive:
        assert [leaks(archive.read(name)) for name in archive.namelist()] == [[]]
    for file in [recording.path, ttd.folder / "app.py"]:
        file.unlink()
    commands = ["list", "p quantity", "p account.user", "p url"]
    options = [part for command in commands for part in ("-c", command)]
    shown = output_of(ttd.binary, "replay", ttd.folder / "bug.zip", *options, env={"PATH": ""})
    assert "raise ValueError" in shown
    assert "alice-in-the-clear" in shown
    assert "'postgres://app:<redacted:" in shown


def test_no_redact_keeps_all_twenty(ttd, one_python):
    plant(ttd)
    recording = ttd.record(one_python, "--no-redact", *ARGUMENTS, env=VARIABLES)
    assert leaks(recording.path.read_bytes()) == ROUTES
    assert recording.info()["redaction"] == "off"


@pytest.mark.parametrize("victim", ["program", "ttd"])
def test_a_kill(ttd, one_python, victim):
    plant(ttd)
    ttd.write("wait", "")
    trace = ttd.folder / "trace.ttd"
    command = [ttd.binary, "record", "-q", "--python", one_python, *ARGUMENTS]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, cwd=ttd.folder, env=ENVIRONMENT | VARIABLES, **pipes) as process:
        program = int(next(line for line in process.stdout if b"ready" in line).split()[1])
        if victim == "ttd":
            deadline = time.monotonic() + TIMEOUT_SECONDS
            while "ready " not in ttd.run("dump", "--from", "60000").stdout:
                assert time.monotonic() < deadline
            process.kill()
            process.wait()
        os.kill(program, signal.SIGKILL)
    if victim == "ttd":
        assert "unfinished" in ttd.run("info").stdout
        trace = ttd.folder / "copy.ttd"
        output_of(ttd.binary, "share", "-o", trace, cwd=ttd.folder)
    assert leaks(trace.read_bytes()) == []
    assert Recording(ttd.binary, trace, None).info()["redaction"] == "finished"


def test_labels_and_ordinary_values(ttd, one_python):
    script = """\
def main():
    token, key, password_ok, max_tokens = "+", "some-long-key-1", True, 512
    password = "test"; mode = "test"
    secret = "hunter2-" + "hunter2"[::len(token)]; copy = secret; api_key = "another-one"
    page = "é" * 300 + secret + "!"
    longer = page + "?"
    table = {secret: 1}
    print(copy)
main()
"""
    recording = ttd.record(one_python, ttd.write("app.py", script))
    found = last_locals(recording)
    for name, value in {"token": "+", "key": "some-long-key-1", "mode": "test"}.items():
        assert found[name] == {"type": "str", "repr": repr(value)}
    assert (found["password_ok"]["repr"], found["max_tokens"]["repr"]) == ("True", "512")
    assert all(found[name]["redacted"] for name in ["password", "secret", "api_key", "page"])
    assert found["secret"] == found["copy"] != found["api_key"]
    label = found["secret"]["repr"].strip("'")
    assert found["page"]["repr"] == repr("é" * 300 + label + "!")
    assert found["longer"]["repr"] == repr("é" * 300 + label + "!?")

    def at_the_end(command):
        return ttd.run("replay", recording.path, "-c", "b 8", "-c", "c", "-c", command)

    assert label in at_the_end("p secret").stdout
    assert 'password = "<redacted:1>"; mode = "test"' in at_the_end("ll").stdout
    assert "'test'" in at_the_end("why mode").stdout
    for expression in ["len(secret)", "len(page)", "secret == 'x'", "page[-2]", "'x' in table"]:
        assert "depends on a redacted secret" in at_the_end(f"p {expression}").stderr
    assert label in at_the_end("log 8 f'is {copy}'").stdout
    assert "copy" in at_the_end(f"find {label}").stdout
    inside_a_label = at_the_end("find dacted")
    assert inside_a_label.returncode == 0 and label not in inside_a_label.stdout


def test_more_secrets_than_are_listed(ttd, one_python):
    script = """\
import hashlib
def main():
    for number in range(2200):
        earlier = "<" + hashlib.shake_128(b"%d" % number).hexdigest(2000) + ">"
        password = earlier[1:-1]
        ordinary = f"an ordinary text {number}"
main()
"""
    recording = ttd.record(one_python, ttd.write("app.py", script))
    found = last_locals(recording)
    label = found["password"]["repr"].strip("'")
    assert re.fullmatch(r"<redacted:\d{15}>", label) and found["password"]["redacted"]
    assert found["earlier"]["repr"] == f"'<{label}>'"
    steps = [row["step"] for row in recording.dump() if row["line"] == 6]
    assert recording.values_at(steps[-2])["locals"]["password"] != found["password"]
    assert found["ordinary"] == {"type": "str", "repr": "'an ordinary text 2199'"}
    assert sum(recording.info()["redacted"].values()) == 2200
    assert not re.search(rb"[0-9a-f]{100}", decompressed(recording.path.read_bytes()))


def test_a_trace_with_no_secrets(ttd, one_python):
    script = ttd.write("app.py", "import os\nfrom os import getenv\nx = getenv('HOME')")
    recording = ttd.record(one_python, script, env=VARIABLES)
    assert (recording.info()["redaction"], recording.info()["redacted"]) == ("finished", {})
    content = decompressed(recording.path.read_bytes())
    assert not [value for value in VARIABLES.values() if value.encode() in content]


def test_project_settings(ttd, one_python):
    table = {"secret-names": ["*_pin"], "exempt-names": ["cookie"], "exclude": ["src/helper.py"]}
    lines = [f"{key} = {json.dumps(value)}" for key, value in table.items()]
    ttd.write("pyproject.toml", "\n".join(["[tool.ttd]", *lines]))
    ttd.write("src/helper.py", "x = 1")
    ttd.write("src/app.py", "import helper\ndef main(): card_pin, cookie = '1234', 'oat'\nmain()")
    output_of(ttd.binary, "record", "--python", one_python, "app.py", cwd=ttd.folder / "src")
    recording = Recording(ttd.binary, ttd.folder / "src/trace.ttd", None)
    found = last_locals(recording)
    assert found["card_pin"]["redacted"]
    assert found["cookie"] == {"type": "str", "repr": "'oat'"}
    assert not [row for row in recording.dump() if row["file"].endswith("helper.py")]

    ttd.write("pyproject.toml", "[tool.ttd]\nsecret_names = ['pin']")
    done = ttd.run("record", "--python", one_python, "src/app.py")
    assert done.returncode == 1
    assert "pyproject.toml" in done.stderr
    assert "secret-names" in done.stderr
