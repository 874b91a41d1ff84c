"""Asks line_at.c for the first instruction of each line in some real code. Prints their count."""

import argparse
import ctypes
import dis
import sys
from pathlib import Path

line_at = ctypes.CDLL(sys.argv[1]).line_at
MINOR = sys.version_info.minor
FAR_JUMPS = "while a:\n" + "\n" * 5000 + f"  b = {' + a' * 500}\n" + "\n" * 200 + "c()"


def check(code):
    table = code.co_lnotab if MINOR < 10 else code.co_linetable
    starts = [(offset, line) for offset, line in dis.findlinestarts(code) if line]
    for offset, line in starts:
        position = offset // 2 if MINOR == 10 else offset
        assert line_at(MINOR, table, len(table), code.co_firstlineno, position) == line, code
    return len(starts) + sum(check(each) for each in code.co_consts if type(each) is type(code))


texts = Path(argparse.__file__).read_text(), FAR_JUMPS
print(sum(check(compile(text, "text", "exec")) for text in texts))
