"""A `pyproject.toml` is obeyed or complained of, never passed over for being unreadable."""

import pytest

SETTINGS = '[project]\ndescription = "Café"\n[tool.ttd]\nsecret-names = [\n  "*_pin",\n]\n'
PROGRAM = "card_pin = f'Zq7v{48151623}'; print('ran')"


@pytest.mark.parametrize(
    "content",
    [SETTINGS.encode("utf-8-sig"), SETTINGS.replace("\n", "\r\n"), SETTINGS.encode("utf-16")],
    ids=["bom", "crlf", "utf-16"],
)
def test_reads_as_a_clean_one(ttd, one_python, content):
    ttd.write("pyproject.toml", content)
    recording = ttd.record(one_python, "-c", PROGRAM)
    assert "<redacted:" in recording.transcript("goto end", "p card_pin")


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda file: file.write_bytes(SETTINGS.encode("latin-1")), "line 2 is not UTF-8"),
        (lambda file: file.write_bytes(SETTINGS.encode("utf-16-le")), "UTF-8"),
        (lambda file: file.symlink_to("absent"), "No such file"),
        (lambda file: file.mkdir(), "not a file"),
    ],
    ids=["latin-1", "utf-16 with no mark", "dangling link", "directory"],
)
def test_one_that_cannot_be_read_stops_the_run(ttd, one_python, make, cause):
    make(ttd.folder / "pyproject.toml")
    done = ttd.run("record", "--python", one_python, "-c", PROGRAM)
    assert (done.returncode, done.stdout) == (1, "")
    assert "pyproject.toml" in done.stderr and cause in done.stderr
