"""Recordings whose right answers can be worked out in the head."""

from support.cli import HOSTILE_NAMES
from support.eventlog import Frame, Recording

MAIN = Frame("main", "app.c", 30)
PARSE = Frame("parse", "app.c", 12)
CONTAINER = "0123456789abcdef"


def service():
    """100 samples over one second: 80 of process 10, then 20 of process 20."""
    inlined = Frame("next_token", "lex.h", 5, inline=True)
    write = Frame("write", module="/lib/libc.so.6")
    recursion = [Frame("walk", "db.c", 8, "/usr/bin/db")] * 3
    return (
        Recording("app --serve")
        .add([MAIN, PARSE], 40, thread="reader")
        .add([MAIN, Frame("parse", "app.c", 14), inlined], 30, thread="reader")
        .add([MAIN, write, Frame("ksys_write", kind="kernel")], 10, tid=11, thread="writer")
        .add(recursion, 20, pid=20, process="db", thread="db", container=CONTAINER)
    )


def hostile():
    recording = Recording(HOSTILE_NAMES[0] + HOSTILE_NAMES[5])
    for pid, name in enumerate(HOSTILE_NAMES, 1):
        frames = [MAIN, Frame(name, name, 1, name)]
        recording.add(frames, pid=pid, process=name, thread=name, container=name)
    return recording
