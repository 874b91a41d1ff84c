"""Allocates known amounts: small objects that never reach malloc, large ones, and memory in C."""

import json
import sys

import burner

kept = []


def keeps_small():
    for number in range(1000):
        kept.append(bytes(200 + number % 2))


def drops_small():
    for _ in range(3000):
        bytes(300)


def keeps_large():
    kept.append(bytearray(100_000))


def leaks_in_c():
    burner.leak(150_000)


TURNS = int(sys.argv[1])
for _ in range(TURNS):
    keeps_small()
    drops_small()
    keeps_large()
    leaks_in_c()
live = {
    "keeps_small": 1000 * (sys.getsizeof(bytes(200)) + 8),
    "keeps_large": 100_000,
    "leaks_in_c": 150_000,
}
print(json.dumps({name: TURNS * size for name, size in live.items()}))
