"""The full-screen debugger and the prompt, in a real terminal."""

import os
import shlex
import signal
import time

import pytest

from harness import driver
from harness.needs import need_program

PROGRAM = """\
class Box:
    def __init__(self, size):
        self.size = size


def ratio(a, b, c):
    box = Box(a)
    box.size += 1
    print("ratio \\x1b]2;retitled\\x07")
    return a / b + a / c


ratio(6, 3, 0)
"""
# Only there to turn a hang into a failure.
PATIENCE_SECONDS = 30


class Terminal:
    """A tmux server of the test's own, whose one pane runs a command between two `stty`."""

    def __init__(self, folder):
        self.folder = folder

    def tmux(self, *arguments):
        command = "tmux", "-u", "-f", os.devnull, "-S", "socket", *arguments
        return driver.output_of(*command, cwd=self.folder, env={"SHELL": "/bin/sh", "NO_COLOR": ""})

    def start(self, *command):
        launch = shlex.join(["sh", "-c", 'echo $$ >pid; exec "$@"', "sh", *map(str, command)])
        script = f'stty -g >before; {launch}; s=$?; stty -g >after; echo "ended with $s"; cat'
        self.tmux("new-session", "-d", "-x", "80", "-y", "24", script)

    def keys(self, *keys):
        self.tmux("send-keys", *keys)

    def wait_for(self, text):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while text not in (screen := self.tmux("capture-pane", "-p")):
            assert time.monotonic() < deadline, f"no {text!r} in:\n{screen}"
            time.sleep(0.02)
        return screen

    def modes(self):
        return self.tmux(
            "display", "-p", "#{alternate_on} #{mouse_any_flag} #{cursor_flag}"
        ).split()


@pytest.fixture
def terminal(tmp_path):
    need_program("tmux")
    terminal = Terminal(tmp_path)
    yield terminal
    terminal.tmux("kill-server")


@pytest.fixture
def replay(ttd, one_python):
    return ttd.binary, "replay", ttd.record(one_python, ttd.write("ratio.py", PROGRAM)).path


def test_keys_and_resizing(terminal, replay):
    terminal.start(*replay)
    screen = terminal.wait_for("q quit")
    assert "ZeroDivisionError" in screen
    assert "box = Box(a)  ◂ box = Box(size=6)" in screen
    assert "box.size += 1  ◂ box.size = 7" in screen
    underlined = terminal.tmux("capture-pane", "-p", "-e").split("a / b + ")[1]
    assert underlined.startswith(("\x1b[4m", "\x1b[1;4m"))

    terminal.keys("4")
    terminal.wait_for(r"ratio \x1b]2;retitled\x07")
    assert "retitled" not in terminal.tmux("display", "-p", "#{pane_title}")
    terminal.keys("Enter")
    assert "*▸ box = Box(size=7)" in terminal.wait_for("ratio.py:9 in ratio")
    terminal.keys("Left")
    terminal.wait_for("ratio.py:8 in ratio")

    terminal.tmux("resize-window", "-x", "30", "-y", "8")
    terminal.wait_for("ttd needs")
    terminal.tmux("resize-window", "-x", "140", "-y", "40")
    terminal.keys("5")
    terminal.wait_for("Box.__init__(self=Box(), size=6) -> None")


def test_a_move_says_what_it_could_not_see(terminal, ttd, one_python):
    program = ttd.write("cut.py", "cut = [0] * 60\nbreakpoint()\ncut[55] = 1")
    recording = ttd.record(one_python, "--max-items=50", program)
    terminal.start(ttd.binary, "replay", recording.path)
    terminal.wait_for("q quit")
    terminal.keys(":watch cut", "Enter")
    terminal.wait_for("on a change of cut")
    terminal.keys("c")
    terminal.wait_for("Breakpoint 1 may have missed a stop")


def test_one_key_asks_why(terminal, replay):
    terminal.start(*replay)
    terminal.wait_for("q quit")
    terminal.keys("Down", "Down", "w")
    assert "#1  c = 0" in terminal.wait_for("7 why c")
    terminal.keys("End", "Enter")
    terminal.wait_for("1 ratio.py:13 in <module>")


@pytest.mark.parametrize(
    ("ending", "status"), [("q", 0), ("C-c", 0), (signal.SIGTERM, 143), (signal.SIGINT, 130)]
)
def test_the_terminal_is_restored(terminal, replay, tmp_path, ending, status):
    terminal.start(*replay)
    terminal.wait_for("q quit")
    assert terminal.modes() == ["1", "1", "0"]
    if isinstance(ending, str):
        terminal.keys(ending)
    else:
        os.kill(int((tmp_path / "pid").read_text()), ending)
    assert "Variables" not in terminal.wait_for(f"ended with {status}")
    assert terminal.modes() == ["0", "0", "1"]
    assert (tmp_path / "after").read_text() == (tmp_path / "before").read_text()


def test_the_prompt_completes_recalls_and_repeats(terminal, replay):
    terminal.start(*replay, "--plain")
    terminal.wait_for("(ttd)")
    terminal.keys("p bo", "Tab", ".s", "Tab")
    terminal.wait_for("(ttd) p box.size")
    terminal.keys("C-u", "rnex", "Tab", "Enter")
    terminal.wait_for("a / c\n(ttd)")
    terminal.keys("Enter")
    terminal.wait_for('x07")\n(ttd)')
    terminal.keys("Up", "Enter")
    terminal.wait_for("box.size += 1\n(ttd)")
    terminal.keys("C-d")
    terminal.wait_for("ended with 0")
