"""Signals, the terminal and standard input reach the program as they would without ttd."""

import os
import pty
import signal
import subprocess

import pytest

from harness.compare import record_unchanged

# A real-time signal is queued each time that it is sent. The last one asks for the count.
COUNT = """\
import signal
watched = {signal.SIGINT, signal.SIGTERM, signal.SIGRTMIN, signal.SIGRTMAX}
signal.pthread_sigmask(signal.SIG_BLOCK, watched)
print("ready", flush=True)
while (number := signal.sigwait(watched)) != signal.SIGRTMAX:
    print(int(number), flush=True)
"""


@pytest.fixture
def command(ttd, one_python):
    return [ttd.binary, "record", "-q", "--python", one_python, "-o", ttd.folder / "t.ttd"]


def start(command, program):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    process = subprocess.Popen([*command, "-c", program], process_group=0, bufsize=0, **pipes)
    assert process.stdout.readline() == b"ready\n"
    return process


@pytest.mark.parametrize("send", [os.kill, os.killpg])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGRTMIN])
def test_signal_arrives_once(command, send, number):
    with start(command, COUNT) as process:
        send(process.pid, number)
        assert int(process.stdout.readline()) == number
        process.send_signal(signal.SIGRTMAX)
        assert process.communicate()[0] == b""


@pytest.mark.parametrize("send", [os.kill, os.killpg])
@pytest.mark.parametrize("number", [signal.SIGTSTP, signal.SIGSTOP])
def test_stop_and_continue(command, send, number):
    with start(command, "print('ready', flush=True); print(input())") as process:
        send(process.pid, number)
        assert os.WSTOPSIG(os.waitpid(process.pid, os.WUNTRACED)[1]) == number
        send(process.pid, signal.SIGCONT)
        assert process.communicate(b"on\n")[0] == b"on\n"


def test_ctrl_c_at_a_terminal(command):
    program = f"import os; assert os.tcgetpgrp(0) == os.getpgrp()\n{COUNT}"
    controller, terminal = pty.openpty()
    with (
        subprocess.Popen([*command, "-c", program], preexec_fn=lambda: os.login_tty(terminal)) as p,
        open(controller, "r+b", buffering=0) as screen,
    ):
        assert screen.readline() == b"ready\r\n"
        screen.write(b"\x03")
        assert screen.readline().replace(b"^C", b"") == b"2\r\n"
        p.send_signal(signal.SIGRTMAX)
        assert p.wait() == 0
        os.write(terminal, b"end\n")
        assert screen.readline().replace(b"^C", b"") == b"end\r\n"
    os.close(terminal)


def test_descriptors_and_signal_mask_are_inherited(command, one_python):
    def prepare():
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGUSR1})
        os.close(0)

    program = """\
import os
print([line for line in open("/proc/self/status") if line.startswith(("SigBlk", "SigIgn"))])
print(os.listdir("/proc/self/fd"))
"""
    plain, recorded = (
        subprocess.check_output([*start, "-c", program], preexec_fn=prepare)
        for start in ([one_python], command)
    )
    assert recorded == plain


def test_program_from_standard_input_has_its_source(ttd, python):
    program = "import sys\nprint('é', repr(sys.stdin.read()))\n" + "# padding\n" * 10_000
    recording = record_unchanged(ttd, python, "-", stdin=program)
    assert "print('é', repr(sys.stdin.read()))" in recording.transcript("list")
