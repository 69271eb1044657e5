"""Runs the program as a user would."""

import json
import os
import shutil
import subprocess
import time
from pathlib import Path

import pytest

HOSTILE_NAMES = [
    "</script><script>window.hacked=1</script>",
    '"><img src=x onerror="window.hacked=1">',
    "<!--<script>]]>&amp;",
    "semi;colon 7",
    "new\nline",
    "\x1b]0;title\x07\x1b[31m",
    "bad\udcffbyte",
    "%s%n\\",
]


def require(*programs):
    for program in programs:
        if not shutil.which(program):
            pytest.skip(f"{program} is not installed")


def is_sanitized(program):
    """A sanitizer reserves terabytes of addresses, and keeps memory of its own."""
    return b"san_init" in Path(program).read_bytes()


def wait_until(condition, explain=lambda: "", seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, explain()
        time.sleep(0.05)
    return result


class Cli:
    def __init__(self, program):
        self.program = program

    def run(self, *arguments, env=None, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "timeout": 120} | options
        plain = {key: value for key, value in os.environ.items() if key != "COLUMNS"}
        command = [self.program, *map(str, arguments)]
        done = subprocess.run(command, env=plain | (env or {}), check=False, **options)
        done.stderr = done.stderr.decode()
        return done

    def output(self, *arguments, **options):
        done = self.run(*arguments, **options)
        assert done.returncode == 0, done.stderr
        return done.stdout.decode()

    def error(self, *arguments, status=1, **options):
        """The one line with which the command fails."""
        done = self.run(*arguments, **options)
        assert done.returncode == status, done.stderr
        assert done.stderr.count("\n") == 1, done.stderr
        return done.stderr

    def samples(self, *arguments, **options):
        text = self.output("convert", "--format", "jsonl", *arguments, **options)
        return [json.loads(line) for line in text.splitlines()]

    def stacks(self, *arguments, **options):
        """Each sample's names, leaf first."""
        samples = self.samples(*arguments, **options)
        return [[frame["name"] for frame in sample["frames"]] for sample in samples]

    def folded(self, *arguments, **options):
        text = self.output("convert", "--format", "folded", *arguments, **options)
        pairs = (line.rsplit(" ", 1) for line in text.splitlines())
        return {stack: int(count) for stack, count in pairs}
