"""The agent, on a machine of its own: a PID namespace with Redis, Rails, MariaDB and a Java service,
and 50 short processes a second. Run as a program, this file is that machine's first process."""

import contextlib
import datetime
import itertools
import json
import os
import statistics
import subprocess
import sys
import threading
import time
import urllib.request
from pathlib import Path

import growth
import jdks
import rails
from backends import Backend
from measure import Figure, show
from support import TAKIBI, free_port, run, start, takibi, wait_until

SHORT_COMMANDS = ["/bin/ls -l /usr", "/bin/date", "/bin/grep -c root /etc/passwd", "/bin/sh -c :"]
SHORT_A_SECOND = 50
WARM_UP_SECONDS = 20
MB = 1e6


def spawn(*words, **options):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    return start(*words, **quiet | options)


def keep_doing(action, a_second):
    def repeat():
        for due in itertools.count(time.monotonic(), 1 / a_second):
            time.sleep(max(0, due - time.monotonic()))
            action()

    threading.Thread(target=repeat, daemon=True).start()


def fetch(url):
    with contextlib.suppress(OSError):
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(url, timeout=60) as response:
            return response.read()


def run_short(command):
    """Returns the CPU time that it took."""
    words = command.split()
    silence = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
    usage = os.wait4(os.posix_spawn(words[0], words, {}, file_actions=silence), 0)[2]
    return usage.ru_utime + usage.ru_stime


def start_services(is_busy):
    """Busy ones keep every core at work. Returns the CPU times of the short processes, as they run."""
    port = free_port()
    classes = jdks.compile_programs(Path("classes").resolve())
    spawn(*jdks.SYSTEM.command(classes, "-Xmx256m", "Service", port))
    spawn("redis-server", "--port", 0, "--unixsocket", "redis.socket", "--save", "")
    urls = [f"{rails.start_app(spawn)[1]}/index", f"http://127.0.0.1:{port}/"]
    wait_until(lambda: fetch(urls[1]))
    redis = ["redis-benchmark", "-s", "redis.socket", "-t", "set,zadd", "-r", 10000, "-c", 2]
    if is_busy:
        spawn(*redis, "-P", 16, "-l")
        for url in urls:
            spawn("wrk", "-t1", f"-c{2 * os.cpu_count()}", "-d", "10m", url)
    else:
        keep_doing(lambda: [run(*redis, "-n", 200), *map(fetch, urls * 2)], 1)
    commands, times = itertools.cycle(SHORT_COMMANDS), []
    keep_doing(lambda: times.append(run_short(next(commands))), SHORT_A_SECOND)
    return times


def look_at(pid):
    status = dict(line.split(":") for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    threads = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return {
        "time": time.monotonic(),
        "cpu": sum(int(path.read_text().split()[0]) for path in threads) / 1e9,
        "bytes": 1024 * int(status["VmRSS"].split()[0]),
        "peak": 1024 * int(status["VmHWM"].split()[0]),
        "descriptors": len(os.listdir(f"/proc/{pid}/fd")),
    }


def first_process(is_busy, seconds, options, peer):
    """Prints how the agent, and perf if it has options, stood at each second."""
    backend = Backend(spawn, "pyroscope")
    times = start_services(is_busy)
    time.sleep(WARM_UP_SECONDS * is_busy)
    alone = statistics.median(times[len(times) // 2 :] or [0])
    others = {name for name in os.listdir("/proc") if name.isdigit()}
    agent = spawn(TAKIBI, "agent", "--dir", "folder", "--push", backend.url, *options, stderr=None)
    profilers = {"takibi": agent}
    looks = {"takibi": []}
    times.clear()
    for second in range(seconds + 1):
        time.sleep(1)
        if peer and second == seconds // 2:
            beside = statistics.median(times)
            lasting = ",".join(others & set(os.listdir("/proc")))
            profilers["perf"], looks["perf"] = spawn("perf", "record", *peer, "-p", lasting), []
        for name, profiler in profilers.items():
            looks[name].append(look_at(profiler.pid))
    for profiler in profilers.values():
        profiler.terminate()
        profiler.wait()
    print(json.dumps(looks | {"slowing": beside - alone if peer else 0}))


def on_its_own_machine(is_busy, seconds, options=(), peer=()):
    """Returns the agent's folder, and the looks at it."""
    place = Path(f"machine-{time.monotonic_ns()}").resolve()
    place.mkdir()
    namespace = ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc"]
    paths = Path(rails.__file__).resolve().parent
    plan = json.dumps([is_busy, seconds, options, peer])
    done = run(
        *namespace,
        *("env", f"PYTHONPATH={paths}", sys.executable, Path(__file__).resolve(), plan),
        cwd=place,
        timeout=seconds + 300,
    )
    return place / "folder", json.loads(done.stdout)


def percent_of_machine(looks):
    first, last = looks[0], looks[-1]
    return 100 * (last["cpu"] - first["cpu"]) / (last["time"] - first["time"]) / os.cpu_count()


def megabytes_a_day(folder, a_day):
    """From the blocks of its whole recordings."""
    whole = sorted(folder.glob("*.tkb"))[:-1]
    return statistics.mean(path.stat().st_blocks for path in whole) * 512 * a_day / MB


def agent_cost(_build):
    """With every core busy, at 19 Hz and pushing, beside perf record at that rate."""
    peer = ["-F", 19, "-e", "cpu-clock", "--call-graph", "dwarf", "-N", "-o", "perf.data"]
    folder, looks = on_its_own_machine(True, 132, peer=peer)
    summary = json.loads(takibi("report", folder, "--json").stdout)
    ours, theirs = (percent_of_machine(looks[name][10:]) for name in ("takibi", "perf"))
    peak, their_peak = (looks[name][-1]["peak"] / MB for name in ("takibi", "perf"))
    size = megabytes_a_day(folder, 1440)
    their_size = (folder.parent / "perf.data").stat().st_size / len(looks["perf"]) * 86400 / MB
    slowing = 100 * looks["slowing"] * SHORT_A_SECOND / os.cpu_count()
    stacks = summary["stacks"]
    show("CPU, percent of the machine", f"{ours:.2f}", f"at most 0.2; {ours / theirs:.2f} of perf")
    show("what the short processes lose, likewise", f"{slowing:.2f}")
    show("peak memory, MB", f"{peak:.0f}", f"at most 50; {peak / their_peak:.2f} of perf")
    show("MB a day", f"{size:.0f}", f"at most 200; {size / their_size:.4f} of perf")
    show("samples; lost", f"{summary['samples']}  {summary['lost_samples']}")
    whole = 100 * stacks["complete"] / (stacks["complete"] + stacks["incomplete"])
    show("percent of whole stacks", f"{whole:.2f}")


def agent_hour(_build):
    """Seconds to report one hour of a day. A second at 60 times the rate stands for each minute."""
    folder, _ = on_its_own_machine(True, 60, ["-F", 19 * 60, "--interval", 1])
    files = sorted(folder.glob("*.tkb"))
    began = datetime.datetime.strptime(files[0].name[:15] + "Z", "%Y%m%dT%H%M%S%z")
    for minute, path in zip(range(2, 23 * 60), itertools.cycle(files), strict=False):
        earlier = began - datetime.timedelta(minutes=minute)
        os.link(path, folder / f"{earlier:%Y%m%dT%H%M%S}{path.name[15:]}")
    report = ["report", folder, "--since", began.isoformat()]
    samples = json.loads(takibi(*report, "--json").stdout)["samples"]
    for label, options in {"summary": [], "viewer": ["-o", "hour.html"]}.items():
        times = []
        for _ in range(5):
            before = time.perf_counter()
            takibi(*report, *options)
            times.append(time.perf_counter() - before)
        show(f"{label}, {samples} samples", f"{Figure(times):.2f}", "at most 1")


def agent_soak(_build):
    """Over 10 minutes of light load: the medians of each 2 minutes."""
    _, looks = on_its_own_machine(False, 600)
    parts = [looks["takibi"][first : first + 120] for first in range(0, 600, 120)]
    for label, key, unit in (("memory, MB", "bytes", MB), ("descriptors", "descriptors", 1)):
        medians = [statistics.median(look[key] for look in part) / unit for part in parts]
        show(label, "  ".join(f"{median:.4g}" for median in medians), "flat")
    show("peak memory, MB", f"{looks['takibi'][-1]['peak'] / MB:.0f}", "at most 50")


def agent_growth(build):
    """On programs that keep making code: MB of heap, and descriptors, after each fifth of the run."""
    rounds = 3000
    classes = jdks.compile_programs(Path("classes").resolve())
    commands = {
        name: growth.in_language(name, rounds + 50, lambda: classes) for name in growth.LANGUAGES
    }
    commands["libraries"] = growth.with_plugins(build, rounds + 50)
    for name, command in commands.items():
        looks = growth.watch(growth.AGENT, command, range(rounds // 5, rounds + 1, rounds // 5))
        show(f"{name}: memory", "  ".join(f"{look.megabytes:.1f}" for look in looks), "flat")
        show(f"{name}: descriptors", "  ".join(f"{look.descriptors}" for look in looks), "flat")


BENCHES = (agent_cost, agent_hour, agent_soak, agent_growth)

if __name__ == "__main__":
    first_process(*json.loads(sys.argv[1]))
    sys.stdout.flush()
    os._exit(0)
