"""`--max-size` keeps the newest steps, with whole values, in a file that never passes the bound."""

import json
import os
import re
import signal
import subprocess
import urllib.request

import pytest

from harness import PROGRAMS
from harness.driver import ENVIRONMENT, Recording

LASTING = PROGRAMS / "long_run/lasting.py"
BOUND = 100_000
SMALL = ("--max-size", "100K")


def without_ids(row):
    return re.sub(r'"id": \d+', "", json.dumps(row))


def kept_steps(recording):
    info = recording.info()
    assert info["bytes"] <= BOUND
    assert info["first_step"] > 0
    return range(info["first_step"], info["first_step"] + info["steps"])


def test_the_steps_kept_are_those_of_the_whole_run(ttd, python):
    whole = ttd.record(python, LASTING, "1500")
    bounded = ttd.record(python, *SMALL, LASTING, "1500")
    assert (bounded.done.stdout, bounded.done.stderr) == (whole.done.stdout, "")
    steps = kept_steps(bounded)
    assert steps.stop == whole.info()["steps"]
    assert bounded.path.stat().st_size > BOUND / 2
    for step in [*steps[:2], *steps[::1000], steps[-1]]:
        assert without_ids(bounded.values_at(step)) == without_ids(whole.values_at(step))


def test_commands_say_that_steps_were_dropped_and_cope(ttd, one_python):
    done = ttd.run("record", "--python", one_python, *SMALL, LASTING, "1500")
    recording = Recording(ttd.binary, ttd.folder / "trace.ttd", done)
    steps = kept_steps(recording)
    assert f"dropped the oldest {steps.start} steps" in done.stderr
    assert f"recorded {len(steps)} steps" in done.stderr
    assert "dropped" in ttd.run("info").stdout
    assert f"before step {steps.start} were dropped" in ttd.run("replay", "-c", "where").stderr
    assert recording.replay("goto start")[0]["step"] == steps.start
    assert "earlier steps were dropped" in recording.transcript("rreturn")

    def in_serve(*commands):
        return recording.transcript("tbreak lasting.py:46", "continue", *commands)

    assert "earlier steps were dropped" in in_serve("why constant")
    # Being written again is no change.
    for name in ["constant", "rounds", "BANNER", "settings['name']"]:
        assert len(re.findall(r"^step \d+", in_serve(f"history {name}"), re.MULTILINE)) == 1, name
    assert "deposit(account=Account(name='ann'" in in_serve("calls deposit")
    assert "1450 3" in in_serve("output")
    in_serve("exceptions", "find welcome", "threads", "tasks", "dis", "rnext 100", "rcontinue")


def test_a_waiting_thread_keeps_a_text_whose_start_is_written_again(ttd, one_python):
    program = """
import os, threading
def hold(start):
    longer = start + "end"
    ready.set()
    over.wait()
ready, over, start = threading.Event(), threading.Event(), "s" * 300
threading.Thread(target=hold, args=[start]).start()
ready.wait()
for number in range(12000):
    other = "o"
breakpoint()
over.set()
"""
    recording = ttd.record(one_python, *SMALL, ttd.write("held.py", program))
    assert recording.transcript("thread 2", "p longer[-4:]").splitlines()[-1] == "'send'"


@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_children_that_have_ended_are_dropped(ttd, one_python, start):
    program = """
import os, subprocess, sys
def work(number):
    for _ in range(150):
        noise = os.urandom(100)
if sys.argv[1] == "child":
    work(0)
else:
    for number in range(12):
        if sys.argv[1] == "spawn":
            subprocess.run([sys.executable, __file__, "child"])
        elif os.fork() == 0:
            work(number)
            os._exit(0)
        else:
            os.wait()
"""
    recording = ttd.record(one_python, *SMALL, ttd.write("many.py", program), start)
    assert recording.done.stderr == ""
    assert recording.path.stat().st_size <= BOUND
    parent, *children = (process["process"] for process in recording.info()["processes"])
    assert parent == 0
    assert 1 < children[0] < 12
    assert children == list(range(children[0], 13))
    for process in [parent, *children]:
        listing = recording.transcript("goto end", "list", options=["--process", str(process)])
        assert "sys.argv[1]" in listing or "os." in listing


def test_a_heap_that_does_not_fit_is_named(ttd, one_python):
    program = """
import os
heap = [[os.urandom(200)] for _ in range(1500)]
for number in range(10):
    heap[0].append(number)
"""
    recording = ttd.record(one_python, *SMALL, ttd.write("large.py", program))
    assert "live objects do not fit in 100.0 kB" in recording.done.stderr
    assert recording.path.stat().st_size <= BOUND
    assert recording.info()["complete"]


DEEP = """
import os, sys
def descend(depth, noise):
    if depth:
        return descend(depth - 1, os.urandom(20))
    for turn in range(50_000):
        last = turn
    if sys.argv[1] == "stay":
        os._exit(0)
sys.setrecursionlimit(20_000)
descend(10_000, b"")
"""


def test_the_newest_steps_outlast_a_stack_that_did_not_fit(ttd, one_python):
    recording = ttd.record(one_python, *SMALL, ttd.write("deep.py", DEEP), "return")
    assert len(kept_steps(recording)) > 100
    assert "descend" in recording.transcript("where")


def test_a_bound_that_holds_no_step_is_named(ttd, one_python):
    recording = ttd.record(one_python, *SMALL, ttd.write("deep.py", DEEP), "stay")
    assert "no step was kept" in recording.done.stderr
    for command in ["replay", "report", "info"]:
        done = ttd.run(command, recording.path)
        assert "--max-size" in done.stdout + done.stderr


@pytest.mark.parametrize("size", ["12", "lots", "-5M", ""])
def test_a_bad_size_is_refused(ttd, size):
    done = ttd.run("record", f"--max-size={size}", "-c", "pass")
    assert done.returncode == 2
    assert "--max-size" in done.stderr


SERVER = """
import os
from http.server import BaseHTTPRequestHandler, HTTPServer
GREETING = {"text": "hello"}
class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        for _ in range(60):
            noise = os.urandom(100)
        self.send_response(200)
        self.end_headers()
        self.wfile.write(GREETING["text"].encode())
server = HTTPServer(("127.0.0.1", 0), Handler)
print(server.server_port, flush=True)
server.serve_forever()
"""


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_server_that_is_stopped_leaves_its_newest_steps(ttd, one_python, stop):
    trace = ttd.folder / "server.ttd"
    command = [ttd.binary, "record", "--python", one_python, "-o", trace, *SMALL]
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with subprocess.Popen(
        [*command, ttd.write("server.py", SERVER)],
        env=ENVIRONMENT,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    ) as running:
        try:
            address = f"http://127.0.0.1:{int(running.stdout.readline())}/"
            for _ in range(200):
                with direct.open(address) as response:
                    assert response.read() == b"hello"
                assert all(file.stat().st_size <= BOUND for file in ttd.folder.glob("*.ttd*"))
        finally:
            os.killpg(running.pid, stop)
    recording = Recording(ttd.binary, trace, None)
    kept_steps(recording)
    assert recording.transcript("goto start", "p GREETING").endswith("{'text': 'hello'}\n")
