"""What each rule of redaction removes, and what it must leave."""

import base64
import json
import subprocess

from harness.driver import ENVIRONMENT, TIMEOUT_SECONDS, Recording
from harness.records import decompressed


def record(ttd, python, program, *options):
    return ttd.record(python, *options, ttd.write("app.py", program + "breakpoint()\n"))


def shown(recording, *expressions):
    replies = recording.replay(*(f"p {expression}" for expression in expressions))
    return [reply["text"] for reply in replies]


def left(recording, texts):
    content = decompressed(recording.path.read_bytes())
    return [text for text in texts if text.encode() in content]


def test_structure_gives_a_word_away(ttd, python):
    # No word looks random, and each is read backwards, so only its place gives it away.
    program = """\
import collections, enum, typing
import library
def word(name):
    return ("hsifdrows" + name[::-1])[::-1]
class Own(typing.NamedTuple):
    host: str
    password: str
    def __repr__(self):
        return "Own()"
class Derived(collections.namedtuple("Base", "host password")):
    pass
class Variable:
    def __init__(self, value, name):
        self.value, self.name = value, name
class Credentials:
    def __init__(self, user, key):
        self.user, self.key = user, key
own = Own("db", word("own"))
derived = Derived("db", word("derived"))
address = library.Address("db", word("library"))
member = enum.Enum("Setting", {"API_KEY": word("member")}).API_KEY
variable = Variable(word("variable"), "DB_PASSWORD")
entry = {"value": word("entry")}
entry["name"] = "DB_PASSWORD"
login = Credentials("ann", word("key"))
api_key = library.Sealed(word("sealed"))
auth = ("ann", word("second"))
header = (b"X-Api-Key", b"x-api-key", word("header").encode())
command = ["backup", "--password"]
command.append(word("option"))
"""
    ttd.write(
        "library.py",
        """\
import typing
class Address(typing.NamedTuple):
    host: str
    password: str
    def __repr__(self):
        return "Address()"
class Sealed:
    def __init__(self, text):
        self._inside = text
""",
    )
    names = "own derived library member variable entry key sealed second header option"
    words = [f"{name}swordfish" for name in names.split()]
    options = ["--exclude", "library.py"]
    assert left(record(ttd, python, program, "--no-redact", *options), words) == words
    recording = record(ttd, python, program, *options)
    assert left(recording, words) == []
    *addresses, user = shown(recording, "own", "derived", "address", "login.user")
    assert all("'db'" in address for address in addresses) and user == "'ann'"


def test_a_name_reaches_objects_of_earlier_chunks(ttd, one_python):
    program = """\
class Box:
    pass
box = Box()
box.inside = {"deep": ["b2x9dJ3k"[::-1]]}
for number in range(40_000):
    text = str(number)
credentials = box.inside
"""
    recording = record(ttd, one_python, program)
    assert left(recording, ["k3Jd9x2b", "deep"]) == ["deep"]


def test_what_getpass_returns(ttd, python):
    ttd.write("app.py", "import getpass\na = getpass.getpass()\nb = getpass.getpass()\nprint(a, b)")
    command = [ttd.binary, "record", "-q", "--python", python, "app.py"]
    # In a session of its own it has no terminal, and reads its input.
    done = subprocess.run(
        command,
        cwd=ttd.folder,
        env=ENVIRONMENT,
        input=b"swordfish\n4815\n",
        capture_output=True,
        start_new_session=True,
        timeout=TIMEOUT_SECONDS,
        check=True,
    )
    assert done.stdout == b"swordfish 4815\n"
    recording = Recording(ttd.binary, ttd.folder / "trace.ttd", None)
    assert left(recording, ["swordfish"]) == []
    assert "<redacted:1> <redacted:2>" in recording.transcript("goto end", "output")
    assert recording.info()["redacted"] == {"typed": 2}


def test_encodings_of_a_known_secret(ttd, one_python):
    program = """\
import base64, html, json, urllib.parse
password = "b2x9>dJ?3k ~é&"[::-1]
raw = password.encode()
copies = [
    encode(b"." * offset + raw + b"end")
    for encode in (base64.b64encode, base64.urlsafe_b64encode, base64.encodebytes, bytes.hex)
    for offset in (0, 1, 2, 50)
]
copies += [html.escape(password), urllib.parse.quote_plus(password), repr(json.dumps(password))]
header = "Basic " + base64.b64encode(b"hsifdrows:nna"[::-1]).decode()
given = base64.b64decode(header[6:]).decode().split(":")
"""
    recording = record(ttd, one_python, program)
    copies = shown(recording, *(f"copies[{index}]" for index in range(19)))
    assert [copy for copy in copies if "<redacted:" not in copy] == []
    assert left(recording, ["swordfish", base64.b64encode(b"ann:swordfish").decode()]) == []
    assert shown(recording, "given[0]") == ["'ann'"]


def test_a_word_stays_in_names_and_in_the_sources_prose(ttd, python):
    ttd.write("postgres.py", "def postgres(postgres):\n    return postgres\n")
    program = """\
import postgres, types
def connect():
    "Opens a postgres connection for the shop."
password = str.lower("POSTGRES")
settings = types.SimpleNamespace(postgres=1)
table = {password: 2}
url = f"postgres://app:{password}@postgres.example/shop"
copy = postgres.postgres(password)
note = f"tried {password} twice"
prose = connect.__doc__
"""
    recording = record(ttd, python, program)
    asked = ["postgres.postgres", "settings.postgres", "prose", "table", "url", "copy", "note"]
    assert shown(recording, *asked) == [
        "<function postgres>",
        "1",
        "'Opens a postgres connection for the shop.'",
        "{'<redacted:1>': 2}",
        "'postgres://app:<redacted:1>@postgres.example/shop'",
        "'<redacted:1>'",
        "'tried <redacted:1> twice'",
    ]
    stopped = recording.transcript("goto start", "break postgres", "continue", "p postgres", "ll")
    assert "def postgres(postgres):" in stopped and "'<redacted:1>'" in stopped


def test_a_value_near_a_name_is_hidden_only_there(ttd, one_python):
    program = """\
def main():
    message, zone, word = "This field is required.", "Europe/Berlin", "approved"
    errors = {"email": [message], "password": [message]}
    labels = {"password": message}
    cookies = {"zone": zone, "session": "b2x9dJ3k"[::-1]}
    authorization_status = word
    session = cookies["session"]
    return
main()
"""
    recording = ttd.record(one_python, ttd.write("app.py", program))
    step = [row for row in recording.dump() if row["function"] == "main"][-1]["step"]
    found = recording.values_at(step)["locals"]
    assert found["authorization_status"]["redacted"] and found["session"]["redacted"]
    for name, text in {"zone": "Europe/Berlin", "word": "approved"}.items():
        assert found[name] == {"type": "str", "repr": repr(text)}
    assert json.dumps(found["errors"]).count("This field is required.") == 1
    for name in ["errors", "labels", "cookies"]:
        assert '"redacted": true' in json.dumps(found[name])
    assert "Berlin" not in json.dumps(found["cookies"])
    commands = ["-c", f"goto {step}", "-c", "p authorization_status == word"]
    assert "depends on a redacted secret" in ttd.run("replay", recording.path, *commands).stderr
    assert left(recording, ["k3Jd9x2b"]) == []


def test_annotations_and_a_keys_public_half_stay(ttd, one_python):
    program = """\
from __future__ import annotations
class Login:
    password: Passphrase | Prompt
public, private = "7Qb2x9dJ3k"[::-1], "4mL8pN1sR6v"[::-1]
private_key = {"kty": "OKP", "x": public, "d": private}
types = Login.__annotations__
"""
    recording = record(ttd, one_python, program)
    types, public, private = shown(recording, "types", "public", "private")
    assert (types, public) == ("{'password': 'Passphrase | Prompt'}", "'k3Jd9x2bQ7'")
    assert "<redacted:" in private
