"""Child processes join the trace, and no process sees how."""

import os
import signal
import subprocess
import sys

import pytest

from harness.compare import record_unchanged
from harness.driver import Recording

CHILD = """\
import os, sys
def work(label):
    print(label, os.environ.get("PYTHONPATH"), len(os.environ), flush=True)
if __name__ == "__main__":
    work(sys.argv[1])
"""
PARENT = """\
import multiprocessing, os, subprocess, sys
from child import work
def command(label):
    return [sys.executable, "child.py", label]
if __name__ == "__main__":
    subprocess.run(command("run"))
    subprocess.run(command("spawned"), close_fds=False)
    subprocess.run(command("bare"), env={})
    subprocess.run(command("path"), env={"PYTHONPATH": "elsewhere"})
    subprocess.run(command("empty"), env={"PYTHONPATH": ""})
    subprocess.run(" ".join(command("shell")), shell=True)
    subprocess.run("tool script", shell=True, env={"PATH": "bin"})
    os.system(" ".join(command("system")))
    os.waitpid(os.posix_spawn(sys.executable, command("posix_spawn"), os.environ), 0)
    if not os.fork():
        work("fork")
        os._exit(0)
    os.wait()
    for method in ["fork", "spawn", "forkserver"]:
        process = multiprocessing.get_context(method).Process(target=work, args=["by " + method])
        process.start()
        process.join()
    subprocess.run([sys.executable, "-m", "this"], capture_output=True)
    subprocess.run([sys.executable, "-I", "child.py", "isolated"])
    os.execv(sys.executable, command("exec"))
"""


def labels(recording, process):
    rows = recording.dump("--process", str(process["process"]))
    written = [row for row in rows if row["function"] == "work" and "output" in row]
    assert all(row["file"] != "<string>" for row in rows)
    return [row["output"][0]["text"].rsplit(" ", 2)[0] for row in written]


@pytest.mark.every_patch
def test_every_way_to_start_python(ttd, python):
    ttd.write("child.py", CHILD)
    ttd.write("bin/tool", f"#!{os.fspath(python)}\n{CHILD}").chmod(0o755)
    recording = record_unchanged(ttd, python, ttd.write("parent.py", PARENT))
    parent, *children = recording.info()["processes"]
    expected = "run,spawned,bare,path,empty,shell,script,system,posix_spawn,fork"
    expected += ",by fork,by spawn,by forkserver,exec"
    found = [labels(recording, child) for child in children]
    # A fork server has no label, but it may import the main module.
    assert [label for label in found if label] == [[label] for label in expected.split(",")]
    assert found.count([]) <= 1
    assert parent["replaced"]
    assert not any(process["crash"] for process in [parent, *children])
    assert children[0]["status"] == children[-1]["status"] == 0


@pytest.mark.parametrize("search_path", [None, "", "own", ":own"])
def test_environment_is_the_programs_own(ttd, python, search_path):
    ttd.write("own/sitecustomize.py", "import os; print('customised', os.environ['PYTHONPATH'])")
    program = """\
import os, subprocess, sys
print(list(os.environ.items()), sys.path, flush=True)
subprocess.run(["env"])
subprocess.run("env", shell=True)
os.system("echo $PYTHONPATH")
subprocess.run([sys.executable, "-c", "import os, sys; print(os.environ, sys.path)"])
"""
    env = {} if search_path is None else {"PYTHONPATH": search_path}
    record_unchanged(ttd, python, "-c", program, env=env)


def test_child_on_another_interpreter_just_runs(ttd, one_python, refused_python):
    child = [os.fspath(refused_python), "-c", "import os; print(os.environ.get('PYTHONPATH'))"]
    program = f"import os, subprocess; subprocess.run({child}); os.execv({child[0]!r}, {child})"
    recording = record_unchanged(ttd, one_python, "-c", program)
    assert len(recording.info()["processes"]) == 1


def test_childs_death_is_shown(ttd, one_python):
    program = """\
import subprocess, sys
subprocess.run([sys.executable, "-c", "import os; os.kill(os.getpid(), 9)"])
subprocess.run([sys.executable, "-c", "raise SystemExit(4)"])
"""
    processes = ttd.record(one_python, "-c", program).info()["processes"]
    ends = [(process["status"], process["signal"]) for process in processes]
    assert ends == [(0, None), (None, signal.SIGKILL), (4, None)]


def test_child_that_outlives_the_program_runs_on(ttd, one_python):
    program = """\
import os
ready, tell = os.pipe()
if os.fork():
    os.read(ready, 1)
else:
    os.write(tell, b".")
    input()
    print(sum(number for number in range(300_000)))
"""
    trace = ttd.folder / "outlived.ttd"
    command = [ttd.binary, "record", "-q", "--python", one_python, "-o", trace, "-c", program]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.wait() == 0
        assert process.communicate(b"\n")[0] == b"44999850000\n"
    assert Recording(ttd.binary, trace, None).info()["processes"][1]["outlived"]


def test_nested_recording(ttd, one_python):
    ttd.write("child.py", CHILD)
    inner = [str(ttd.binary), "record", "-q", "--python", os.fspath(one_python), "child.py", "in"]
    outer = record_unchanged(ttd, one_python, "-c", f"import subprocess; subprocess.run({inner})")
    assert len(outer.info()["processes"]) == 1
    assert '"work"' in ttd.run("dump").stdout


def test_xdist_workers_and_a_failing_test(ttd):
    ttd.write("test_it.py", "def test_passes():\n    print('hello')\ndef test_fails():\n    1 / 0")
    recording = ttd.record(sys.executable, "-m", "pytest", "-q", "-n", "1")
    assert "1 failed, 1 passed" in recording.done.stdout
    _controller, worker = recording.info()["processes"]
    assert worker["crash"] is None
    rows = recording.dump("--process", str(worker["process"]))
    assert {os.path.basename(row["file"]) for row in rows} == {"test_it.py"}
    assert [{"stream": "stdout", "text": "hello\n"}] in [row.get("output") for row in rows]
