"""Help, mistakes, the man page and completion."""

import re
import shlex
import subprocess
from pathlib import Path

import pytest

from support.cli import require

REPOSITORY = Path(__file__).resolve().parent.parent
COMPLETIONS = [
    ("rep", "report "),
    ("report --anno", "--annotate"),
    ("report x --by con", "--by container "),
    ("convert --format=spee", "=speedscope "),
    ("--max-d", "--max-depth"),
    ("report servi", "report service.eventlog "),
]


def commands(cli):
    return re.findall(
        r"^  (\w+) ", cli.output("--help").split("Commands:")[1].split("\n\n")[0], re.M
    )


def test_each_command_has_help_that_fits_and_shows_examples(cli):
    assert {"record", "top", "report", "convert", "diff"} <= set(commands(cli))
    for command in commands(cli):
        text = cli.output(command, "--help")
        assert text == cli.output("help", command)
        assert f"stackprof-bpf {command}" in text
        assert max(map(len, text.splitlines())) <= 80


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("repotr", "'repotr' is not a command"),
        ("report", "name a recording"),
        ("report x --bogus", "unknown or ambiguous option --bogus"),
        ("report x --tree -Zn3", "unknown option -Z"),
        ("report x --by", "--by needs a value"),
        ("report x --by colour", "not one of function, line"),
        ("report x --tree=yes", "takes no value"),
        ("report x --tree --annotate f", "only one of"),
        ("report x --from 2025-02-30", "is not a time"),
        ("report x -p nginx", "-p/--pid: 'nginx' is not an id"),
        ("convert x", "say where to write"),
        ("diff x", "two recordings"),
        ("top", "one target"),
        ("top -a x", "one target"),
    ],
)
def test_a_mistake_is_named_in_one_line(cli, arguments, complaint):
    assert complaint in cli.error(*arguments.split(), status=2)


def test_the_man_page_is_valid_and_has_every_option(cli):
    require("man")
    command = ["man", "--warnings", "-E", "ascii", "-l", REPOSITORY / "docs/stackprof-bpf.1"]
    page = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "warning" not in page.stderr
    for name in commands(cli):
        options = re.findall(r"^  (?:-\w,|   ) (--[\w-]+)", cli.output(name, "--help"), re.M)
        assert {name, *options} <= set(re.findall(r"[\w-]+", page.stdout))


@pytest.mark.parametrize("shell", ["bash", "zsh"])
def test_completion(terminal, stackprof, service_log, shell):
    require(shell)
    folder = shlex.quote(str(REPOSITORY / "scripts/completion"))
    start, setup = {
        "bash": ("--norc", f"source {folder}/stackprof-bpf.bash"),
        "zsh": ("-f", f"fpath+=({folder}); autoload compinit; compinit -u -D"),
    }[shell]
    terminal.start("env", "HISTFILE=/dev/null", shell, start)
    terminal.press(
        f"PATH={shlex.quote(str(stackprof.parent))}:$PATH; {setup}; echo $((6*7))", "Enter"
    )
    terminal.expect("\n42\n")
    for typed, completed in COMPLETIONS:
        terminal.press("C-u", f"stackprof-bpf {typed}", "Tab", "@")
        terminal.expect(re.escape(completed) + "[ =]?@")
