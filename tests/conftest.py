"""Fixtures. A test that takes `python` or `refused_python` runs once for each such interpreter."""

import os

import pytest

pytest.register_assert_rewrite("harness")

from harness import driver, interpreters  # noqa: E402


def pytest_configure():
    try:
        lacking = interpreters.lacking()
    except LookupError as error:
        raise pytest.UsageError(f"TTD_TEST_PYTHONS: {error}") from None
    if lacking and os.environ.get("CI"):
        raise pytest.UsageError(f"CI needs every interpreter, and lacks {', '.join(lacking)}")
    if not interpreters.supported():
        raise pytest.UsageError("found no CPython from 3.11 to 3.15; set TTD_TEST_PYTHONS")
    if not driver.binary_under_test().exists():
        raise pytest.UsageError(
            f"{driver.binary_under_test()} does not exist: use tests/run, "
            "or `cargo build` and set TTD_TEST_BINARY=target/debug/ttd"
        )


def pytest_generate_tests(metafunc):
    every_patch = metafunc.definition.get_closest_marker("every_patch")
    for fixture, pythons in {
        "python": interpreters.supported() if every_patch else interpreters.newest_patches(),
        "refused_python": interpreters.refused(),
    }.items():
        if fixture in metafunc.fixturenames:
            metafunc.parametrize(fixture, pythons, ids=[python.name for python in pythons])


def pytest_collection_modifyitems(items):
    """A test of a feature that an interpreter lacks is no test there, and so no skip either."""

    def applies(item):
        since = item.get_closest_marker("since")
        return not since or item.callspec.params["python"].version >= since.args

    items[:] = filter(applies, items)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI installs all that the tests need, so a skip there hides one that could run."""
    report = yield
    if os.environ.get("CI") and report.skipped and not hasattr(report, "wasxfail"):
        report.outcome, report.longrepr = "failed", f"CI allows no skips. {report.longrepr[2]}"
    return report


def pytest_terminal_summary(terminalreporter):
    names = ", ".join(python.name for python in interpreters.available())
    terminalreporter.write_line(f"Interpreters: {names}")
    if lacking := interpreters.lacking():
        terminalreporter.write_line(
            f"Not tested, for lack of an interpreter: {', '.join(lacking)} (see TTD_TEST_PYTHONS)",
            yellow=True,
        )


@pytest.fixture
def ttd(tmp_path):
    return driver.Ttd(driver.binary_under_test(), tmp_path)


@pytest.fixture(scope="session")
def one_python():
    """A supported interpreter, for behaviour that does not depend on the version."""
    return interpreters.supported()[-1]


@pytest.fixture(scope="session")
def extension():
    """The path of the compiled `ttd._recorder`."""
    path = driver.extension_under_test()
    assert path.exists(), f"{path} was not built"
    return path
