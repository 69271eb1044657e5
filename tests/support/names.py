"""Builds small programs, and asks the symbolizer and other tools what is at their addresses."""

import json
import os
import re
import subprocess
from collections import namedtuple
from pathlib import Path

SOURCES = Path(__file__).resolve().parent.parent / "names"
WORK = SOURCES / "work.c"
OTHER = SOURCES / "other.c"
INLINED_CHAIN = ("mix", "step", "leaf")
NATIVE, GO, HASKELL = range(3)

Frame = namedtuple("Frame", "name file line column language", defaults=[NATIVE])


def run(*command, **options):
    words = [str(word) for word in command]
    result = subprocess.run(words, capture_output=True, text=True, timeout=300, **options)
    assert result.returncode == 0, f"{' '.join(words)}\n{result.stderr}"
    return result


def build(program, *flags, compiler="gcc", sources=(WORK,)):
    program.parent.mkdir(parents=True, exist_ok=True)
    run(compiler, "-O2", "-Wl,--build-id", *sources, *flags, "-o", program, cwd=program.parent)
    return program


def detach_debug_file(program, debug_file, link=True):
    debug_file.parent.mkdir(parents=True, exist_ok=True)
    run("objcopy", "--only-keep-debug", program, debug_file)
    run("objcopy", "-S", *([f"--add-gnu-debuglink={debug_file}"] if link else []), program)
    return debug_file


def build_id_path(program):
    digits = re.search(r"Build ID: (\w+)", run("readelf", "-n", program).stdout)[1]
    return f".build-id/{digits[:2]}/{digits[2:]}.debug"


def symbols(program, *flags):
    """Each sized symbol's addresses."""
    lines = run("llvm-nm", "-S", "--defined-only", *flags, program).stdout.splitlines()
    rows = (line.split(maxsplit=3) for line in lines)
    return {
        row[3]: range(int(row[0], 16), int(row[0], 16) + int(row[1], 16))
        for row in rows
        if len(row) == 4
    }


def addresses_of(program, *functions):
    """Every address of the functions whose symbols contain these words."""
    found = [
        address
        for name, addresses in symbols(program).items()
        if any(re.search(function, name) for function in functions)
        for address in addresses
    ]
    assert found
    return found


def section(program, name):
    """A section's addresses, and its place in the file."""
    pattern = rf" {re.escape(name)} +\w+ +(\w+) (\w+) (\w+)"
    found = re.search(pattern, run("llvm-readelf", "-SW", program).stdout)
    address, offset, size = (int(field, 16) for field in found.groups())
    return range(address, address + size), slice(offset, offset + size)


def as_lines(addresses):
    return "".join(f"{address:#x}\n" for address in addresses)


def llvm_stacks(program, addresses):
    command = ["llvm-symbolizer", "--output-style=JSON", "--functions=short", "-e", program]
    return [
        [
            Frame(frame["FunctionName"], frame["FileName"], frame["Line"], frame["Column"])
            for frame in json.loads(line)["Symbol"]
        ]
        for line in run(*command, input=as_lines(addresses)).stdout.splitlines()
    ]


def chains(stacks):
    return {tuple(frame.name for frame in stack) for stack in stacks}


def parse_stack(line):
    fields = line.rstrip("\n").split("\t")[:-1]
    return [
        Frame(fields[i], fields[i + 1], *map(int, fields[i + 2 : i + 5]))
        for i in range(0, len(fields), 5)
    ]


class Symbolizer:
    """tests/tools/symbolize. `notes` is what it had to say about the last file."""

    def __init__(self, build_directory):
        self.tool = build_directory / "tests/tools/symbolize"
        self.environment = {**os.environ, "DEBUGINFOD_URLS": ""}
        self.notes = ""

    def ask(self, *arguments, addresses=()):
        result = run(
            self.tool, *arguments, input=as_lines(addresses), env=self.environment, errors="replace"
        )
        self.notes = result.stderr
        return result.stdout.split("\n")[:-1]

    def stacks(self, program, addresses, *options):
        return [parse_stack(line) for line in self.ask(*options, program, addresses=addresses)]

    def chains(self, program, addresses, *options):
        return chains(self.stacks(program, addresses, *options))

    def start(self, *arguments):
        """A running symbolizer, for changing its files between two questions."""
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        return subprocess.Popen([self.tool, *arguments], text=True, env=self.environment, **pipes)


def ask_running(process, address):
    process.stdin.write(as_lines([address]))
    process.stdin.flush()
    return process.stdout.readline().rstrip("\n")
