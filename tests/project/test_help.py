"""`--help` and shell completions."""

import re
import shlex

import pytest

from harness.driver import output_of


def commands(ttd):
    listed = ttd.run("--help").stdout.split("Commands:\n")[1].split("\n\n")[0]
    return [name for name in re.findall(r"^  (\w+)", listed, re.MULTILINE) if name != "help"]


def test_every_command_has_examples_that_it_accepts(ttd):
    assert {"record", "replay", "share", "completions"} < set(commands(ttd))
    for command in commands(ttd):
        examples = re.findall(rf"^  ttd ({command}\b.*)", ttd.run(command, "--help").stdout, re.M)
        assert examples, command
        for example in examples:
            done = ttd.run(*shlex.split(example.split(" > ")[0], comments=True))
            # The files that they name are missing, which is no error of usage.
            assert "Usage:" not in done.stderr and "try '--help'" not in done.stderr, example


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_completions_have_the_public_commands(ttd, shell):
    script = ttd.run("completions", shell).stdout
    assert all(word in script for word in [*commands(ttd), "max-size"])
    assert "collect" not in script


@pytest.mark.parametrize(
    ("words", "offered"),
    [("re", "record replay report"), ("share --d", "--drop-text --drop-sources")],
)
def test_bash_completes(ttd, words, offered):
    script = f"""
        {ttd.run("completions", "bash").stdout}
        COMP_WORDS=(ttd {words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
        _ttd ttd "${{COMP_WORDS[-1]}}" "${{COMP_WORDS[-2]}}"
        echo "${{COMPREPLY[@]}}"
    """
    assert output_of("bash", ttd.write("complete.sh", script)).split() == offered.split()
