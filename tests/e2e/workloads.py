"""Real programs at work, and the share of their stacks that must be whole."""

import dataclasses
import os
import random
from pathlib import Path

from support import PROGRAMS, run

QUERY = """
create table t as with recursive n(i) as (select 1 union all select i + 1 from n where i < 600000)
  select i, hex(randomblob(8)) as text from n;
create index by_text on t(text);
select count(distinct substr(text, 1, 4)) from t;
"""
PYTHON = """
import json, re, time
def fibonacci(n): return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)
while time.process_time() < 1.2:
    text = json.dumps([{"key": str(n), "n": fibonacci(n % 12)} for n in range(500)])
    sorted(json.loads(re.sub(r"\\d+7", "1", text)), key=lambda row: row["key"])
"""
REDIS = """
redis-server --port 0 --unixsocket redis.socket --save '' >/dev/null &
while [ ! -S redis.socket ]; do sleep 0.05; done
redis-benchmark -s redis.socket -n 150000 -P 16 -t set,lpush,sadd,zadd -r 100000 -q >/dev/null
redis-cli -s redis.socket shutdown nosave
wait
"""


@dataclasses.dataclass
class Workload:
    command: list
    programs: list  # those among its processes that are stripped
    share: float


def sqlite3(_build):
    return Workload(["/usr/bin/sqlite3", ":memory:", QUERY], ["/usr/bin/sqlite3"], 0.995)


def xz(_build):
    words = [f"{random.Random(n).random():.5f}" for n in range(5000)]
    Path("words").write_text(" ".join(random.Random(0).choices(words, k=500000)))
    return Workload(
        ["/usr/bin/xz", "-T2", "--block-size=1M", "-kf", "words"], ["/usr/bin/xz"], 0.995
    )


def redis(_build):
    programs = ["sh", "sleep", "redis-server", "redis-benchmark", "redis-cli"]
    return Workload(["sh", "-c", REDIS], programs, 0.995)


def python3(_build):
    return Workload(["/usr/bin/python3", "-c", PYTHON], ["/usr/bin/python3"], 0.995)


def compile_heavy(compiler, copies):
    source = PROGRAMS / "heavy.cpp"
    return [compiler, "-std=c++17", "-O2", f"-DCOPIES={copies}", "-c", source, "-o", os.devnull]


def gxx(_build):
    cc1plus = run("g++", "-print-prog-name=cc1plus").stdout.strip()
    return Workload(compile_heavy("g++", 1), ["g++", cc1plus, "as"], 0.995)


def clangxx(_build):
    return Workload(compile_heavy("clang++", 1), ["clang++"], 0.995)


def short_processes(_build):
    script = "for i in $(seq 250); do ls -l /usr | sort >/dev/null; done"
    return Workload(["sh", "-c", script], ["sh", "seq", "ls", "sort"], 0.99)


def go(build):
    return Workload([build("busy.go", "-ldflags=-s -w", compiler="go")], [], 0.99)


def rust(build):
    return Workload([build("busy.rs", compiler="rustc")], [], 0.99)


def node(_build):
    return Workload(["node", PROGRAMS / "busy.js"], ["node"], 0.99)


def static_musl(build):
    return Workload([build("libc_user.c", "-static", compiler="musl-gcc")], [], 0.95)


ALL = [sqlite3, xz, redis, python3, gxx, clangxx, short_processes, go, rust, node, static_musl]
