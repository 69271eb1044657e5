"""Prints each code object of some library modules, a "|", and the interpreter's own view of it."""

import dis
import importlib
import sys
import types


def lines_of(code):
    if hasattr(code, "co_lines"):
        return [line or 0 for start, end, line in code.co_lines() for _ in range(start, end, 2)]
    starts, lines = dict(dis.findlinestarts(code)), [code.co_firstlineno]
    for offset in range(0, len(code.co_code), 2):
        lines.append(starts.get(offset, lines[-1]))
    return lines[1:]


def describe(code):
    lines = lines_of(code)
    table = code.co_linetable if hasattr(code, "co_linetable") else code.co_lnotab
    fields = sys.version_info[1], code.co_firstlineno, code.co_name, code.co_filename
    print(*fields, 2 * len(lines), table.hex(), sep="\t", end="|")
    print(getattr(code, "co_qualname", "-").replace(" ", "_"), *lines)
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            describe(constant)


for name in ("argparse", "asyncio.base_events", "dataclasses", "functools", "pydoc", "tarfile"):
    path = importlib.import_module(name).__file__
    with open(path, "rb") as source:
        describe(compile(source.read(), path, "exec"))
