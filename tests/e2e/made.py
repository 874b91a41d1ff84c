"""A made-up profile, whose figures are round."""

from pathlib import Path

from tkb import Tkb

MS = 1_000_000
HOSTILE = b"</script><img src=//x>\"'\\\x1b[2J\xff\xe7\x81\xab"
HOSTILE_AS_TEXT = "</script><img src=//x>\"'\\\ufffd[2J\ufffd火"


def write_shop(path="takibi.tkb"):
    """Four seconds at 1,000 Hz: parse for one, render for two, and then a sleep."""
    source = Path("shop.c").resolve()
    source.write_text("".join(f"line {number};\n" for number in range(1, 101)))
    tkb = Tkb()
    tkb.add_digest(source)
    main = ("main", source, 90)
    tkb.add_samples(
        "app", [main, ("parse", source, 10), ("parse", source, 10), "read_[k]"], 600, period_ns=MS
    )
    tkb.add_samples("app", [main, ("parse", source, 12)], 400, period_ns=MS)
    tkb.add_samples("app", [main, ("render", source, 50), "draw_[r]"], 1500, period_ns=MS)
    tkb.add_samples("app", [main, ("render", source, 51), "read_[k]"], 400, period_ns=MS)
    tkb.add_samples(HOSTILE, [HOSTILE], 100, tid=8, period_ns=MS)
    tkb.add_samples("app", [main, "nap"], 1, period_ns=MS, ticks=1000, state=2)
    tkb.thread("idle", 9)
    tkb.add_marker(tkb.thread("app"), "request", 1000 * MS, 1500 * MS)
    for key, number in {"mode": 1, "frequency_hz": 1000, "duration_ns": 4000 * MS}.items():
        tkb.add_fact(key, number)
    tkb.write(path)
