"""`pytest --ttd`."""

import itertools
import shlex

import pytest

from harness import driver, library

SUITE = """\
import pytest

@pytest.fixture
def cart():
    items = [1, 2]
    yield items

@pytest.fixture
def broken():
    raise OSError("no database")

@pytest.fixture
def leaky():
    yield
    raise OSError("still open")

def test_passes(cart):
    assert sum(cart) == 3

@pytest.mark.parametrize("label", ["a/b", "a b"])
def test_fails(cart, label):
    total = sum(cart)
    assert total + 1 == len(cart)

def test_setup(broken):
    pass

def test_teardown(leaky):
    pass

@pytest.mark.xfail
def test_expected():
    assert False

def test_skipped():
    pytest.skip()
"""
FAILING = {"test_fails[a/b]", "test_fails[a b]", "test_setup", "test_teardown"}


@pytest.fixture
def run_pytest(ttd):
    env = library.with_pytest(library.lay_out(ttd.folder / "library"))

    def run(python, *arguments):
        command = [python, "-m", "pytest", "test_shop.py", *arguments]
        return driver.run(*command, cwd=ttd.folder, env=env)

    return run


def traces(ttd, done):
    """By test, as the summary lists them."""
    lines = done.stdout.splitlines()
    return {
        test.split("::")[1]: driver.Recording(ttd.binary, ttd.folder / shlex.split(line)[2], done)
        for test, line in itertools.pairwise(lines)
        if line.startswith("  ttd replay ")
    }


def test_each_failing_test_has_a_trace_that_opens_at_the_failure(ttd, python, run_pytest):
    ttd.write("test_shop.py", SUITE)
    done = run_pytest(python, "--ttd")
    found = traces(ttd, done)
    assert set(found) == FAILING, done.stdout + done.stderr
    assert set((ttd.folder / "ttd-traces").iterdir()) == {trace.path for trace in found.values()}
    lines = {test: trace.replay("where")[0]["frames"][-1]["line"] for test, trace in found.items()}
    assert lines == dict.fromkeys(FAILING, 23) | {"test_setup": 10, "test_teardown": 15}

    trace = found["test_fails[a b]"]
    assert [step["function"] for step in trace.dump()][:1] == ["cart"]
    (scope,) = trace.replay("locals")
    assert {variable["name"]: variable["text"] for variable in scope["variables"]} == {
        "cart": "[1, 2]",
        "label": "'a b'",
        "total": "3",
    }
    assert "@py" not in trace.transcript("back", "step", "step") + str(trace.values_at(0))


def test_xdist_and_a_later_pass(ttd, one_python, run_pytest):
    ttd.write("test_shop.py", SUITE)
    done = run_pytest(one_python, "--ttd", "-n2")
    found = traces(ttd, done)
    assert set(found) == FAILING, done.stdout + done.stderr
    assert all(trace.dump() for trace in found.values())

    ttd.write("test_shop.py", "def test_setup():\n    pass\n")
    assert run_pytest(one_python, "--ttd").returncode == 0
    assert not found["test_setup"].path.exists()


def test_nothing_is_loaded_without_the_flag(ttd, one_python, run_pytest):
    ttd.write(
        "test_shop.py", "def test():\n    assert 'recorder' not in open('/proc/self/maps').read()"
    )
    assert run_pytest(one_python).returncode == 0
    assert not (ttd.folder / "ttd-traces").exists()
    assert run_pytest(one_python, "--ttd").returncode == 1
