"""SIGKILL at random moments. TTD_TEST_KILLS sets how many for each interpreter."""

import os
import random
import signal
import subprocess
import time

from harness.driver import TIMEOUT_SECONDS, Recording

KILLS = int(os.environ.get("TTD_TEST_KILLS", "3"))
# It counts its rounds in a file, so that the trace can be held against how far it got.
PROGRAM = """\
import mmap, os, select
with open("rounds", "r+b") as file:
    rounds = memoryview(mmap.mmap(file.fileno(), 8)).cast("Q")
def work(number):
    return {str(key): [key] * 5 for key in range(number % 20)}
print(os.getpid(), flush=True)
number = 0
while not select.select([0], [], [], 0)[0]:
    number += 1
    rounds[0] = number
    table = work(number)
for number in range(20_000):
    work(number)
print("finished")
"""


def test_kills_at_random_moments(ttd, python):
    chance, script = random.Random(python.name), ttd.write("app.py", PROGRAM)
    for kill in range(KILLS):
        victims = ["program", "ttd", "both"][kill % 3]
        rounds, trace = ttd.write("rounds", bytes(8)), ttd.folder / f"{kill}.ttd"
        command = [ttd.binary, "record", "-q", "--python", python, "-o", trace, script]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen(command, cwd=ttd.folder, **pipes) as process:
            program = int(process.stdout.readline())
            # A recording shows with its first saved step.
            while victims != "program" and not any(ttd.folder.glob(f"{kill}.ttd*")):
                time.sleep(0.005)
            time.sleep(chance.uniform(0, 0.3))
            pids = {"program": [program], "ttd": [process.pid], "both": [program, process.pid]}
            for pid in pids[victims]:
                os.kill(pid, signal.SIGKILL)
            output, _ = process.communicate(timeout=TIMEOUT_SECONDS)
        assert process.returncode == -signal.SIGKILL
        assert output == (b"finished\n" if victims == "ttd" else b"")
        recording = Recording(ttd.binary, trace, None)
        info = recording.info()
        assert (info["complete"], info["processes"][0]["damage"]) == (False, None)
        last = recording.values_at(info["steps"] - 1)
        if victims == "program":
            logged = int(last["globals"].get("number", {"repr": 0})["repr"])
            assert logged - int.from_bytes(rounds.read_bytes(), "little") in (0, 1)
            assert "SIGKILL" in recording.transcript("where")
        next(ttd.folder.glob(f"{kill}.ttd*")).unlink()
