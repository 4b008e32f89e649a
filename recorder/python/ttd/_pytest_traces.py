"""Records each test from its setup to its teardown, and keeps the traces of those that fail."""

import contextlib
import hashlib
import os
import re
import shlex
from collections.abc import Generator
from pathlib import Path

import pluggy
import pytest

from ._api import Recording, record
from ._errors import RecordingError

LONGEST_NAME = 120


def file_name(test: str) -> str:
    """Readable, and different for each test."""
    name = re.sub(r"[^\w.]+", "-", test, flags=re.ASCII).strip("-.")[-LONGEST_NAME:]
    digest = hashlib.sha256(test.encode(errors="backslashreplace")).hexdigest()
    return f"{name}-{digest[:8]}.ttd"


class Traces:
    def __init__(self, config: pytest.Config) -> None:
        self.config = config
        self.folder = config.invocation_params.dir / config.getoption("ttd_dir")
        self.is_folder_new = not self.folder.exists()
        self.recording: Recording | None = None
        self.has_failed = False
        self.failure: BaseException | None = None
        self.messages = ""
        self.saved: dict[str, str] = {}
        self.notes: dict[str, None] = {}

    def start(self, test: str) -> None:
        path = self.folder / file_name(test)
        recording = record(
            path,
            only_on_error=True,
            include=self.config.getoption("ttd_include"),
            exclude=self.config.getoption("ttd_exclude"),
            redact=not self.config.getoption("ttd_no_redact"),
            quiet=True,
        )
        recording._follows_callers = False
        self.has_failed, self.messages = False, ""
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            # An earlier run's trace would pass for this one's.
            for earlier in [path, *self.folder.glob(f"{path.name}.unredacted*")]:
                earlier.unlink(missing_ok=True)
            recording._start()
        except (OSError, RecordingError) as error:
            self.messages = f"ttd: {error}\n"
        else:
            self.recording = recording

    def stop(self) -> str | None:
        """Returns the path of the trace, if one was kept."""
        recording, self.recording = self.recording, None
        failure, self.failure = self.failure, None
        if recording is None:
            return None
        self.messages = recording._stop(self.has_failed, failure)
        return recording.path if recording.saved else None

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None, object, None]:
        self.stop()
        self.start(item.nodeid)
        yield

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, call: pytest.CallInfo[None]
    ) -> Generator[None, "pluggy.Result[pytest.TestReport]", None]:
        report = (yield).get_result()
        if report.failed and not self.has_failed:
            self.has_failed = True
            self.failure = call.excinfo.value if call.excinfo else None
        if call.when == "teardown":
            # xdist carries a report's attributes from the worker to the controller.
            vars(report).update(ttd_trace=self.stop(), ttd_messages=self.messages)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if path := getattr(report, "ttd_trace", None):
            self.saved[report.nodeid] = path
        self.notes.update(dict.fromkeys(getattr(report, "ttd_messages", "").splitlines()))

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self) -> None:
        self.stop()

    def pytest_terminal_summary(self, terminalreporter: "pytest.TerminalReporter") -> None:
        if self.saved or self.notes:
            terminalreporter.section("ttd traces")
        for test, path in self.saved.items():
            shown = Path(path)
            with contextlib.suppress(ValueError):
                shown = shown.relative_to(self.config.invocation_params.dir)
            terminalreporter.line(test)
            terminalreporter.line(f"  ttd replay {shlex.quote(os.fspath(shown))}", bold=True)
        for note in self.notes:
            terminalreporter.line(note, yellow=True)

    def pytest_unconfigure(self) -> None:
        if self.is_folder_new and not hasattr(self.config, "workerinput"):
            with contextlib.suppress(OSError):
                self.folder.rmdir()
