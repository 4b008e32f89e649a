"""Runs the test suites of real packages and of lifelike apps, plain or recorded and sampled."""

import fcntl
import shutil
import time
import xml.etree.ElementTree as ElementTree
from dataclasses import dataclass

from harness import PROGRAMS, sdists
from harness.driver import Recording, output_of, run

SAMPLER = PROGRAMS / "sampler"
APPS = {"django": PROGRAMS / "apps" / "django_shop", "fastapi": PROGRAMS / "apps" / "fastapi_desk"}
NAMES = [*APPS, *sdists.PACKAGES]
# These tests name real hosts.
LEFT_OUT = {"pyjwt": ["--ignore=tests/test_jwks_client.py"]}


def app_environment(name, python):
    """An interpreter that has the app's requirements."""
    venv = sdists.FOLDER / f"venv-{name}-{python.name}"
    requirements = APPS[name] / "requirements.txt"
    venv.mkdir(parents=True, exist_ok=True)
    with (venv / "installed").open("a+") as installed:
        fcntl.flock(installed, fcntl.LOCK_EX)
        installed.seek(0)
        if installed.read() != requirements.read_text():
            output_of(python, "-m", "venv", venv)
            output_of(venv / "bin" / "pip", "install", "--requirement", requirements)
            installed.truncate(0)
            installed.write(requirements.read_text())
    return venv / "bin" / "python"


@dataclass(frozen=True)
class Outcome:
    # The reports on each test: none if it passed.
    tests: dict[str, list[str]]
    seconds: float


class Suite:
    """Its trace and samples go to `scratch`. `arguments` are for pytest."""

    def __init__(self, name, python, scratch, arguments=()):
        is_app = name in APPS
        self.folder = APPS[name] if is_app else sdists.source_folder(name)
        self.interpreter = app_environment(name, python) if is_app else sdists.environment(python)
        self.scratch, self.samples = scratch, scratch / "samples"
        self.arguments = [*LEFT_OUT.get(name, []), *arguments]
        shutil.rmtree(self.samples, ignore_errors=True)
        self.samples.mkdir(parents=True)

    def run(self, launcher, arguments=(), env=None):
        report, source = self.scratch / "report.xml", self.folder / "src"
        report.unlink(missing_ok=True)
        variables = {
            "PYTHONPATH": f"{source if source.exists() else self.folder}:{SAMPLER}",
            # An app is in the checkout, which stays clean.
            "PYTHONDONTWRITEBYTECODE": "1" if self.folder in APPS.values() else "",
        }
        pytest = ["-m", "pytest", "-q", "-p", "no:cacheprovider", f"--junitxml={report}"]
        started = time.perf_counter()
        done = run(
            *(*launcher, *pytest, *arguments, *self.arguments),
            cwd=self.folder,
            env=variables | (env or {}),
        )
        seconds = time.perf_counter() - started
        assert report.exists(), done.stdout + done.stderr
        tests = {
            f"{case.get('classname')}::{case.get('name')}": [outcome.tag for outcome in case]
            for case in ElementTree.parse(report).iter("testcase")
        }
        return done, Outcome(tests, seconds)

    def plain(self):
        return self.run([self.interpreter])[1]

    def recorded(self, binary, count, seed=0):
        """Returns the outcome and the recording, with about `count` samples in `self.samples`."""
        trace = self.scratch / "suite.ttd"
        options = ["--no-redact", "--exclude", SAMPLER, "--python", self.interpreter, "-o", trace]
        env = {
            "SAMPLER_SOURCE": str(self.folder),
            "SAMPLER_OUTPUT": str(self.samples),
            "SAMPLER_COUNT": str(count),
            "SAMPLER_SEED": str(seed),
            "PYTHONBREAKPOINT": "",
        }
        done, outcome = self.run([binary, "record", "-q", *options], ["-p", "sampler"], env)
        return outcome, Recording(binary, trace, done)
