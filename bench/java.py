"""Java, beside async-profiler and JFR."""

import json
from pathlib import Path

import jdks
from measure import beyond_alone, in_rounds, show
from support import ROOT, TAKIBI, Recording, cpu_seconds, record, start

AGENT = ROOT / "build/async-profiler/linux-x64/libasyncProfiler.so"
EVERY_JDK = [jdks.SYSTEM, *jdks.OTHERS]


def classes():
    return jdks.compile_programs(Path("classes").resolve())


def whole(recording):
    stacks = recording.summary["stacks"]
    return 100 * stacks["complete"] / (stacks["complete"] + stacks["incomplete"])


def worst(recording, seconds):
    samples = sum(map(recording.count, seconds))
    return 100 * max(
        abs(recording.count(name) / samples - own / sum(seconds.values()))
        for name, own in seconds.items()
    )


def java_shares(_build):
    """With bpf, on each JDK: the worst error of a share in points, and the percent of whole stacks."""
    folder = classes()
    cases = [("cpu", "-Xmixed"), ("wall", "-Xmixed"), ("cpu", "-Xint"), ("cpu", "-XX:+UseZGC")]
    flags = ["-Xmx64m", "-XX:+UnlockExperimentalVMOptions", "-XX:+IgnoreUnrecognizedVMOptions"]
    for jdk in EVERY_JDK:
        for mode, flag in cases:
            recording = record(
                "--mode", mode, "-F", 999, *jdk.command(folder, *flags, flag, "Phases", 3)
            )
            error = worst(recording, json.loads(recording.done.stdout)[mode])
            show(
                f"JDK {jdk.version}, {mode}, {flag}",
                f"{error:.2f}  {whole(recording):.2f}",
                "at most 2; at least 99.5, or 99 with a flag",
            )
        recording = record(*jdk.command(folder, "Inlined", 2))
        error = worst(recording, {"Inlined.heavy": 3, "Inlined.light": 1})
        show(f"JDK {jdk.version}, two inlined methods", f"{error:.2f}", "at most 3")


def javac(_build):
    """javac in a loop for 10 s at 999 Hz: the percent of whole stacks, and takibi's percent of a core."""
    folder = classes()
    for jdk in EVERY_JDK:
        with start(*jdk.command(folder, "Compiles", 600, "-d", ".", *jdks.SOURCES)) as target:
            try:
                with start(
                    TAKIBI, "record", "-d", 10, "-p", target.pid, "-o", "takibi.tkb"
                ) as recorder:
                    recorder.stderr.read()
                    used = cpu_seconds(recorder.pid)
            finally:
                target.kill()
        recording = Recording()
        figures = (
            f"{whole(recording):.2f}  {10 * used:.1f}  {recording.summary['lost_samples']} lost"
        )
        show(f"JDK {jdk.version}", figures, "at least 99; at most 8")


def java_overhead(_build):
    """Microseconds that a 50-frame Java stack loses for each sample, at about 1,000 Hz."""
    Path("often.jfc").write_text(
        '<configuration version="2.0"><event name="jdk.ExecutionSample">'
        '<setting name="enabled">true</setting><setting name="period">1 ms</setting></event></configuration>'
    )
    options = "JAVA_TOOL_OPTIONS="
    profilers = {
        "takibi, bpf": [TAKIBI, "record", "--sampler", "bpf", "--"],
        "takibi, perf": [TAKIBI, "record", "--sampler", "perf", "--"],
        "async-profiler": [
            "env",
            f"{options}-agentpath:{AGENT}=start,event=cpu,interval=1001us,file=async.txt",
        ],
        "JFR": ["env", f"{options}-XX:StartFlightRecording=settings=often.jfc,filename=flight.jfr"],
    }
    command = jdks.SYSTEM.command(classes(), "Gaps")
    lost = beyond_alone(
        in_rounds(profilers, *command, read=lambda _: Path("gaps").read_text(), rounds=5)
    )
    for name, value in lost.items():
        limit = "; at most 1" if name.startswith("takibi") else ""
        show(name, f"{value.per(999):.1f}", f"ratio {value / lost['async-profiler']:.2f}{limit}")


BENCHES = (java_shares, javac, java_overhead)
