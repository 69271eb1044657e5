"""Writes eventlogs byte by byte, sharing nothing with the program's own writer."""

import struct
from dataclasses import dataclass
from urllib.parse import quote

START_NS = 1_750_000_000 * 10**9
PERIOD_NS = 10_000_000
CARRIER_ID = 0x5350424600000000
END_MARKER = b"\xff\xff"
VARIABLE = 0xFFFF
CHUNK_ENTRIES = 2000
SIZES = {18: 14, 32: 8, 43: 16, 168: 8, 900: 3} | dict.fromkeys(
    (30, 44, 161, 167, 169, 181, 901), VARIABLE
)


def header():
    declarations = b"".join(
        b"etb\0" + struct.pack(">HHI", kind, size, 1) + b"-" + bytes(4) + b"ete\0"
        for kind, size in SIZES.items()
    )
    return b"hdrbhetb" + declarations + b"hetehdredatb"


def log(*events):
    return header() + b"".join(events) + END_MARKER


def event(kind, time, payload, excess=0):
    length = struct.pack(">H", len(payload) + excess) if SIZES[kind] == VARIABLE else b""
    return struct.pack(">HQ", kind, time) + length + payload


def terminated(*texts):
    return b"".join(text.encode() + b"\0" for text in texts)


def wall_clock(time=0, unix_ns=START_NS):
    return event(43, time, struct.pack(">IQI", 1, *divmod(unix_ns, 10**9)))


def string(time, number, text):
    """Lone surrogates in `text` stand for bytes that are not UTF-8."""
    raw = text.encode(errors="surrogateescape")
    return event(181, time, struct.pack(">HQH", 0xFFCC, number, len(text)) + raw)


def location(time, number, line, column, *strings):
    """`strings` is the file's id, with the function's before it in dialect A."""
    layout = f">HQII{len(strings)}Q"
    return event(181, time, struct.pack(layout, 0xFFCD, number, line, column, *strings))


def entry(kind, *ids):
    return struct.pack(f">B{len(ids)}Q", kind, *ids)


def chunk_payload(entries, thread=1, capability=0, last=True):
    tag = 0xFFCA if last else 0xFFCB
    return struct.pack(">HIIH", tag, capability, thread, len(entries)) + b"".join(entries)


def chunk(time, entries, **options):
    return event(181, time, chunk_payload(entries, **options))


def ipe(number, label, span="", closure_type="30", excess=0):
    texts = terminated("table_info", closure_type, "", label, "Mod", span)
    return event(169, 0, struct.pack(">Q", number) + texts, excess)


def cost_centre(number, label, span=""):
    return event(161, 0, struct.pack(">I", number) + terminated(label, "Mod", span) + b"\0")


def cost_centre_sample(time, *ids):
    return event(167, time, struct.pack(f">IQB{len(ids)}I", 0, 0, len(ids), *ids))


def carrier(time, record, **keys):
    pairs = (
        f"{key}={quote(str(value), safe='/', errors='surrogateescape')}"
        for key, value in keys.items()
        if value != ""
    )
    return string(time, CARRIER_ID, " ".join([record, *pairs]))


@dataclass(frozen=True)
class Frame:
    name: str
    file: str = ""
    line: int = 0
    module: str = "/usr/bin/app"
    kind: str = ""
    inline: bool = False


class Recording:
    """A log in our own form. Samples are one period apart unless they are given a time."""

    def __init__(self, title="app", kind="cpu", period_ns=PERIOD_NS, start_ns=START_NS):
        self.time = 0
        self.period_ns = period_ns
        self.ids = {}
        self.events = [
            wall_clock(0, start_ns),
            event(30, 0, bytes(4) + title.encode(errors="surrogateescape") + b"\0"),
            carrier(0, "stream", v=1, order="root-first", kind=kind, period_ns=period_ns),
        ]

    def define(self, key, write):
        if key not in self.ids:
            self.ids[key] = len(self.ids) + 1
            self.events.append(write(self.ids[key]))
        return self.ids[key]

    def string_id(self, text):
        return self.define(text, lambda number: string(self.time, number, text))

    def module_id(self, path):
        keys = {"start": "0x1000", "end": "0x900000", "offset": "0x1000", "buildid": "b1d0"}
        return self.define(
            ("map", path), lambda number: carrier(self.time, "map", id=number, path=path, **keys)
        )

    def entry(self, frame):
        if isinstance(frame, str):
            frame = Frame(frame)
        name, file = self.string_id(frame.name), self.string_id(frame.file)
        keys = {"kind": frame.kind, "inline": int(frame.inline)}
        if frame.module and not frame.kind:
            keys |= {"map": self.module_id(frame.module), "addr": hex(0x1000 + len(self.ids))}

        def write(number):
            details = carrier(self.time, "frame", loc=number, **keys)
            return location(self.time, number, frame.line, 0, file) + details

        return entry(3, name, self.define(frame, write))

    def add(self, stack, count=1, pid=10, tid=0, process="app", thread="", container="", **keys):
        """`stack` is root first: a list of frames and names, or names parted by semicolons."""
        frames = stack.split(";") if isinstance(stack, str) else stack
        entries = [self.entry(frame) for frame in frames]
        self.events.append(carrier(self.time, "proc", pid=pid, comm=process, container=container))
        for _ in range(count):
            self.events.append(carrier(self.time, "sample", pid=pid, comm=thread, **keys))
            for start in range(0, max(len(entries), 1), CHUNK_ENTRIES):
                part = entries[start : start + CHUNK_ENTRIES]
                last = start + CHUNK_ENTRIES >= len(entries)
                self.events.append(chunk(self.time, part, thread=tid or pid, last=last))
            self.time += self.period_ns or PERIOD_NS
        return self

    def lose(self, count):
        self.events.append(carrier(self.time, "lost", n=count, cpu=0, why="ring"))
        return self

    def take(self):
        """The events so far, for a stream."""
        events, self.events = self.events, []
        return b"".join(events)

    def to_bytes(self):
        return log(*self.events, carrier(self.time, "end"))

    def save(self, path):
        path.write_bytes(self.to_bytes())
        return path
