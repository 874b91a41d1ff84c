"""Writes recordings by docs/format.md alone, which makes it a check on that page too."""

import collections
import hashlib
import itertools
import struct
import zlib
from pathlib import Path

STRINGS, METRICS, PROGRAMS, THREADS, FUNCTIONS, FRAMES, LOCATIONS, STACKS, SAMPLES = (
    1,
    3,
    5,
    6,
    8,
    9,
    10,
    12,
    13,
)
FACTS, LABELS, BINARIES, MARKERS, DIGESTS = 2, 4, 7, 14, 16
DELTA_COLUMNS = {
    MARKERS: {0},
    DIGESTS: {0, 1},
    PROGRAMS: {0, 1},
    THREADS: {0, 1},
    FUNCTIONS: {0},
    FRAMES: {0},
    LOCATIONS: {0},
    STACKS: {0, 1},
    SAMPLES: {0, 1, 4},
}
KINDS = {"_[k]": 1, "_[j]": 2, "_[r]": 8, "_[J]": 10, "_[w]": 11}


def uleb(value):
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + uleb(value >> 7)


def encode_column(values, is_delta):
    if is_delta:
        steps = [value - before for before, value in zip([0, *values], values, strict=False)]
        values = [2 * step if step >= 0 else -2 * step - 1 for step in steps]
    return b"".join(map(uleb, values))


class Tkb:
    def __init__(self):
        self.tables = collections.defaultdict(list)
        self.ids = {}
        self.time_ns = 0

    def row(self, table, *cells):
        if (table, cells) not in self.ids:
            self.tables[table].append(cells)
            self.ids[table, cells] = len(self.tables[table])
        return self.ids[table, cells]

    def string(self, text):
        return self.row(STRINGS, text.encode() if isinstance(text, str) else text)

    def stack(self, names):
        """Names run from the root, and may end in _[k], _[j] or _[r]. A tuple adds a file and a line."""
        stack = 0
        for frame in names:
            name, path, line = frame if isinstance(frame, tuple) else (frame, None, 0)
            kind = KINDS.get(name[-4:], 0)
            function = self.row(FUNCTIONS, self.string(name[:-4] if kind else name), 0, kind, 0)
            file = self.string(str(path)) if path else 0
            location = self.row(LOCATIONS, 0, 0, self.row(FRAMES, function, file, line, 0))
            stack = self.row(STACKS, stack, location)
        return stack

    def thread(self, name, tid=7):
        return self.row(
            THREADS, self.row(PROGRAMS, 0, 7, 0, self.string("made"), 0), tid, self.string(name)
        )

    def add_samples(self, thread_name, names, count, tid=7, period_ns=1000, ticks=1, state=0):
        """They follow one another in time."""
        stack, thread = self.stack(names), self.thread(thread_name, tid)
        metric = self.row(METRICS, self.string("cpu-clock"), self.string("nanoseconds"))
        for _ in range(count):
            self.tables[SAMPLES].append(
                (self.time_ns, period_ns * ticks, ticks, thread, stack, 0, metric, state)
            )
            self.time_ns += period_ns * ticks

    def add_wait(self, thread_name, names, ticks, labels, waker=None, **options):
        """A waker is a thread's name, its id and its stack."""
        self.add_samples(thread_name, names, 1, ticks=ticks, state=2, **options)
        cells, row = list(self.tables[SAMPLES].pop()), 0
        for key, value in labels.items():
            row = self.row(LABELS, row, self.string(key), self.string(value))
        cells[5] = row
        if waker:
            name, tid, frames = waker
            root = (f"[woken by {name}]_[w]", None, tid)
            cells += [cells[1], self.stack([root, *frames])]
        self.tables[SAMPLES].append(tuple(cells))

    def add_fact(self, key, number):
        self.row(FACTS, self.string(key), 0, number)

    def add_digest(self, path):
        digest = hashlib.sha256(Path(path).read_bytes()).hexdigest()[:32]
        self.row(DIGESTS, self.string(str(path)), self.string(digest))

    def add_marker(self, thread, name, time_ns, duration_ns):
        self.row(MARKERS, time_ns, duration_ns, thread, self.string(name), 0, 0)

    def section(self, table):
        rows = self.tables[table]
        if table == STRINGS:
            body = b"".join(text + b"\0" for (text,) in rows)
        else:
            deltas = DELTA_COLUMNS.get(table, set())
            columns = enumerate(itertools.zip_longest(*rows, fillvalue=0))
            body = b"".join(encode_column(values, i in deltas) for i, values in columns)
        return uleb(table) + uleb(len(rows)) + uleb(len(body)) + body

    def payload(self):
        return b"".join(self.section(table) for table in sorted(self.tables))

    def write(self, path):
        payload = self.payload()
        stored = zlib.compress(payload)
        header = struct.pack("<IIHHI", len(stored), len(payload), 2, 1, zlib.crc32(stored))
        chunk = header + struct.pack("<I", zlib.crc32(header)) + stored
        Path(path).write_bytes(b"\x89TKB\r\n\x1a\n" + struct.pack("<I", 1) + chunk)
