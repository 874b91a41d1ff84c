"""Pushing, to the OpenTelemetry Collector's receiver and to a stand-in for Pyroscope."""

import base64
import collections
import os
import signal
import threading
import time
from pathlib import Path

import pytest
from agents import QUICKLY, SECOND, Agent, LabelledTkb, recordings, weights, write_minute
from backends import Backend, Gateway, make_certificate
from made import HOSTILE, HOSTILE_AS_TEXT
from support import STATIC, TAKIBI, Recording, free_port, record, run, takibi, wait_until

SENT = 'pushes_total{result="sent"}'
FAILED = 'pushes_total{result="failed"}'
WORK = {("service=web", "render"): 2, ("service=db", "scan"): 1}


@pytest.fixture(params=["otlp", "pyroscope"])
def backend(request, spawn):
    return Backend(spawn, request.param)


@pytest.fixture
def gateway(spawn):
    with Gateway(Backend(spawn, "pyroscope")) as gateway:
        yield gateway


def push(backend, *words, **options):
    return takibi("push", "--protocol", backend.protocol, *words, backend.url, **options)


def write_recent(tkb, **facts):
    for key, number in {"start_unix_ns": time.time_ns() - 100 * SECOND, **facts}.items():
        tkb.add_fact(key, number)
    tkb.write("takibi.tkb")


def as_sent(backend, path, frequency, **options):
    """OTLP has CPU time as a count of periods."""
    if backend.protocol == "pyroscope":
        return weights(path, **options)
    ticks = weights(path, weight="samples", **options)
    return collections.Counter({stack: n * (SECOND // frequency) for stack, n in ticks.items()})


def weights_of_each(backend, selection=""):
    """Each recording is pushed alone, and one with no Ruby frame yet shows the VM's plumbing."""
    each = (as_sent(backend, f"{path}{selection}", 499, status=None) for path in recordings())
    return sum(each, collections.Counter())


def test_an_agent_delivers_what_report_gives(root, backend, shapes, classes):
    script = (
        f"ruby -e '3000000.times {{ _1.to_s }}'; java -cp {classes} Phases 0.3; {shapes} plain 0.3"
    )
    options = ["--push", backend.url, "--protocol", backend.protocol, "--label", "env.name=a b"]
    takibi("agent", "--dir", "folder", *QUICKLY, *options, "sh", "-c", script)
    profiles = backend.profiles

    assert backend.stacks() == weights_of_each(backend)
    for service, frame in {
        "ruby": "Integer#times",
        "java": "Phases.round",
        "shapes": "leaf",
    }.items():
        assert backend.stacks(service) == weights_of_each(backend, f"@service={service}")
        assert any(frame in stack.split(";") for stack in backend.stacks(service))
    assert {(one["type"], one["period"]) for one in profiles} == {
        ("samples:count" if backend.protocol == "otlp" else "cpu:nanoseconds", SECOND // 499)
    }
    assert all(0 < time.time() - one["time"] / SECOND < 300 for one in profiles)
    samples = [(one, sample) for one in profiles for sample in one["samples"]]
    if backend.protocol == "pyroscope":
        labels = {"__name__": "process_cpu", "env_name": "a b", "host": os.uname().nodename}
        assert sum(sample["values"][0] for _, sample in samples) == Recording("folder").count()
    else:
        labels = {"env.name": "a b", "host.name": os.uname().nodename}
        threads = {sample["labels"]["thread.name"] for _, sample in samples}
        assert threads == {stack.thread for stack in Recording("folder").stacks}
        assert {"native", "ruby", "jvm"} <= {kind for _, s in samples for kind in s["kinds"]}
        assert all(0 <= t - one["time"] < one["duration"] for one, s in samples for t in s["times"])
    assert all(one["labels"].items() >= labels.items() for one in profiles)
    assert "pushed 0 samples" in push(backend, "folder").stderr


def test_a_plain_recording_and_its_pprof(backend, shapes):
    record("-F", 999, "-o", "takibi.pprof", shapes, "plain", 0.2)
    push(backend, "takibi.tkb")

    assert backend.stacks("shapes") == as_sent(backend, "takibi.tkb", 999)
    push(backend, "takibi.pprof", "--label", "service=again")
    assert backend.stacks("again") == as_sent(backend, "takibi.tkb", 999)


def test_each_event_is_pushed_as_its_own_type(backend):
    lines = [("cpu-clock", 1000, "spin"), ("page-faults", 7, "touch"), ("cpu-clock", 1000, "spin")]
    Path("text").write_text(
        "".join(f"app 7 1.0: {n} {event}:\n\t10 {name} (/app)\n\n" for event, n, name in lines)
    )
    push(backend, "text")
    push(backend, "text", "--event", "page-faults", "--label", "service=one")

    assert backend.stacks("app") == {"spin": 2000, "touch": 7}
    assert backend.stacks("one") == {"touch": 7}
    assert {(one["type"], s["stack"][0]) for one in backend.profiles for s in one["samples"]} == {
        ("cpu:nanoseconds", "spin"),
        ("page_faults:count", "touch"),
    }


@pytest.mark.thorough
def test_a_large_profile_is_split(backend):
    tkb = LabelledTkb()
    tkb.labels = {f"key.{n}": "x" * 3000 for n in range(40)} | {"9": HOSTILE, "key_1": "again"}
    for number in range(4200):
        tkb.add_samples("app", ["main", f"f{number}_{'x' * 1000}"], 1, period_ns=1)
    tkb.add_samples("app", [HOSTILE], 17000, period_ns=1)
    write_recent(tkb)
    push(backend, "takibi.tkb")

    assert len(backend.profiles) > 4
    assert backend.stacks() == weights("takibi.tkb")
    assert HOSTILE_AS_TEXT in backend.stacks()
    if backend.protocol == "pyroscope":
        assert len({one["time"] // 10**6 for one in backend.profiles}) == len(backend.profiles)


def test_waits_are_spread_and_deep_stacks_are_cut(backend):
    tkb = LabelledTkb()
    deep = [f"f{number}" for number in range(1200)]
    tkb.add_samples("app", deep, 1, period_ns=5 * SECOND)
    tkb.add_samples("app", ["nap"], 1, period_ns=SECOND // 10, ticks=300, state=2)
    write_recent(tkb, mode=1, duration_ns=35 * SECOND)
    push(backend, "takibi.tkb")
    naps = [one for one in backend.profiles if one["samples"][0]["stack"] == ["nap"]]

    assert [one["samples"][0]["values"][-1] / SECOND for one in naps] == [5, 10, 10, 5]
    assert (naps[0]["labels"] | (naps[0]["samples"][0]["labels"] or {}))["state"] == "blocked"
    assert naps[0]["type"] == "wall:nanoseconds"
    if backend.protocol == "pyroscope":
        deep = ["[incomplete: stack too deep]", *deep[-999:]]
    assert backend.stacks()[";".join(deep)] == 5 * SECOND


@pytest.mark.thorough
def test_an_outage_stalls_nothing_and_loses_nothing(spawn, shapes):
    backend = Backend(spawn, "pyroscope")
    port = free_port()
    target = spawn(shapes, "plain", 600)
    url = f"http://127.0.0.1:{port}"
    agent = Agent(spawn, *QUICKLY, "-p", target.pid, "--push", url)
    released = threading.Event()

    def until_it_fails(times):
        failures = agent.counters[FAILED]
        wait_until(lambda: agent.counters[FAILED] >= failures + times)

    def until_it_works():
        sent = agent.counters[SENT]
        gateway.interfere = lambda _: None
        wait_until(lambda: agent.counters[SENT] > sent)

    until_it_fails(1)
    with Gateway(backend, port) as gateway:
        until_it_works()
        gateway.interfere = lambda _: released.wait(60) and None
        finished = agent.counters["recordings_total"]
        wait_until(lambda: agent.counters["recordings_total"] >= finished + 3)
        released.set()
        for status, times in {429: 1, 500: 1, 401: 2}.items():
            gateway.interfere = lambda _, status=status: (status, {}, b"not now")
            until_it_fails(times)
            until_it_works()
        assert agent.counters['lost_samples_total{cause="overload"}'] == 0
        log = agent.stop()

    assert backend.stacks() == weights("folder")
    assert log.count("it answered 401: not now") == 1
    assert "works again" in log.partition("401: not now")[2]


def test_kill_and_restart(gateway, spawn, shapes):
    """It is killed when the backend has taken a batch, but has not said so yet."""
    write_minute(int(time.time()) - 600, WORK)
    target = spawn(shapes, "plain", 600)
    options = ["-p", target.pid, "-F", 99, "--push", gateway.url]

    def kill_at_the_third(request):
        if len(gateway.requests) == 3:
            request.forward()
            wait_until(lambda: agent.counters["samples_total"] > 100)
            killed.append((time.time(), agent.counters["samples_total"]))
            agent.process.send_signal(signal.SIGKILL)
            return 503, {}, b""

    killed = []
    gateway.interfere = kill_at_the_third
    agent = Agent(spawn, *options)
    agent.process.wait()
    cut = Recording(recordings()[-1])
    began = time.mktime(time.strptime(cut.path.name[:15], "%Y%m%dT%H%M%S")) - time.timezone
    takibi("agent", "--dir", "folder", *options, "-d", 0.2)

    assert killed[0][0] - began - 1 - cut.summary["duration_ns"] / SECOND < 1
    assert gateway.backend.stacks(once=True) == weights("folder")
    bodies = collections.Counter(request.body for request in gateway.requests)
    assert bodies.total() == len(bodies) + 1


def test_what_was_sent_is_noted_in_a_folder_that_was_made_again(gateway, spawn, shapes):
    agent = Agent(spawn, "-p", spawn(shapes, "plain", 600).pid, *QUICKLY, "--push", gateway.url)
    wait_until(lambda: agent.counters[SENT])
    os.rename("folder", "moved")
    wait_until(lambda: len(recordings()) > 2)
    agent.stop()
    assert list(Path("folder").glob(".takibi-sent-*"))
    before = {request.body for request in gateway.requests}
    count = len(gateway.requests)
    takibi("push", "folder", gateway.url)

    assert not before & {request.body for request in gateway.requests[count:]}


def test_retry_after_timeouts_and_giving_up(gateway):
    path = write_minute(int(time.time()) - 600, WORK)
    times = []

    def interfere(_):
        times.append(time.monotonic())
        if len(times) == 1:
            return 429, {"Retry-After": 1}, b""
        if len(times) == 3:
            wait_until(lambda: len(times) > 3)
            return 504, {}, b""

    gateway.interfere = interfere
    takibi("push", "--timeout", 0.7, path, gateway.url)

    assert times[1] - times[0] >= 1
    assert gateway.backend.stacks(once=True) == weights(path)
    gateway.interfere = lambda _: (503, {}, b"resting")
    done = takibi("push", "--retry-for", 0, "folder", gateway.url, status=1)
    assert "giving up" in done.stderr
    assert "503: resting" in done.stderr


def test_what_is_too_old_is_left_or_refused_once(gateway):
    now = int(time.time())
    old, new = (write_minute(now - age, WORK) for age in (7200, 600))
    Path("folder/20260101T000000.000Z-60s-1-00000001.tkb").touch()

    assert "left 2 of the recordings" in takibi("push", "folder", gateway.url).stderr
    assert len(gateway.requests) == 12
    done = takibi("push", "folder", "--push-max-age", "1d", gateway.url, status=1)
    assert done.stderr.count("outside the ingestion window") == 1
    assert f"{Recording(old).count()} samples were in batches that it refused" in done.stderr
    count = len(gateway.requests)
    takibi("push", "folder", "--push-max-age", "1d", gateway.url)
    assert len(gateway.requests) == count
    assert gateway.backend.stacks() == weights(new)


def test_a_recording_that_breaks_the_backend_holds_up_no_other(gateway):
    _, good = (write_minute(int(time.time()) - age, WORK) for age in (600, 300))
    gateway.interfere = lambda request: request.body == gateway.requests[0].body and (500, {}, b"")
    takibi("push", "--retry-for", 0.7, "folder", gateway.url, status=1)

    assert gateway.backend.stacks() == weights(good)


@pytest.mark.parametrize(
    ("options", "name", "kind"),
    [
        ([], "process_cpu", "cpu:nanoseconds"),
        (["--mode", "wall"], "wall", "wall:nanoseconds"),
        (["--mode", "offcpu"], "off_cpu", "off_cpu:nanoseconds"),
        (["-e", "page-faults", "-c", "5"], "page_faults", "page_faults:count"),
    ],
)
def test_pyroscope_takes_each_type_over_otlp(spawn, shapes, options, name, kind):
    backend = Backend(spawn, "pyroscope")
    recording = record(*options, "sh", "-c", f"sleep 0.1; {shapes} plain 0.1")
    takibi("push", "--protocol", "otlp", "takibi.tkb", backend.url)

    assert {(one["labels"]["__name__"], one["type"]) for one in backend.profiles} == {(name, kind)}
    assert backend.stacks().total() == pytest.approx(recording.summary["weight"], rel=0.1)


@pytest.mark.parametrize("protocol", ["otlp", "pyroscope"])
def test_pyroscope_takes_folded_stacks_and_a_tracepoint(spawn, protocol):
    backend = Backend(spawn, "pyroscope")
    Path("folded").write_text("app;main;spin 5\n")
    Path("text").write_text("app 7 1.0: 3 sched:sched_switch:\n\t10 nap (/app)\n\n")
    takibi("push", "--protocol", protocol, "folded", "text", backend.url)

    assert backend.stacks() == {"main;spin": 5, "nap": 3}
    assert [one["types"][-1] for one in backend.profiles] == ["samples", "sched_sched_switch"]


@pytest.mark.parametrize("protocol", ["otlp", "pyroscope"])
def test_what_a_rate_limit_let_through_is_not_sent_again(spawn, protocol):
    """A batch has 12 series, of which the limit takes a few at a time."""
    tkb = LabelledTkb()
    for number in range(12):
        tkb.labels = {"service": f"s{number}"}
        tkb.add_samples("app", [f"f{number}_{'x' * 1000}"], 1)
    write_recent(tkb)
    with Gateway(Backend(spawn, "pyroscope", 8000)) as gateway:
        done = takibi("push", "--protocol", protocol, "takibi.tkb", gateway.url)

    assert len(gateway.requests) > 1
    assert gateway.backend.stacks() == weights("takibi.tkb")
    assert "pushed 12 samples" in done.stderr


@pytest.mark.thorough
def test_a_batch_that_can_never_succeed_holds_up_no_other(gateway):
    path = write_minute(int(time.time()) - 600, WORK)
    gateway.interfere = lambda request: request.body == gateway.requests[0].body and (500, {}, b"")
    done = takibi("push", "folder", gateway.url, status=1)

    assert "20 samples were in batches that it refused" in done.stderr
    assert weights(path) - gateway.backend.stacks() == {"main;render": 20 * SECOND // 100}
    assert not gateway.backend.stacks() - weights(path)
    assert "pushed 0 samples" in takibi("push", "folder", gateway.url).stderr


def test_what_pyroscope_cannot_convert_is_not_tried_again(gateway):
    write_minute(int(time.time()) - 600, WORK)
    gateway.interfere = lambda _: (500, {}, b"rpc error: code = InvalidArgument desc = no")

    assert "will not be sent again" in takibi("push", "folder", gateway.url, status=1).stderr
    assert len(gateway.requests) == 12


def test_otlps_names_for_pods_and_frames(spawn):
    backend = Backend(spawn, "otlp")
    tkb = LabelledTkb()
    tkb.labels = {"pod": "basket-0", "namespace": "store"}
    tkb.add_samples("app", ["main", "compiled_[j]", "read_[k]"], 1)
    write_recent(tkb)
    push(backend, "takibi.tkb")
    (profile,) = backend.profiles

    assert profile["labels"]["k8s.pod.name"] == "basket-0"
    assert profile["labels"]["k8s.namespace.name"] == "store"
    assert profile["samples"][0]["kinds"] == ["native", None, "kernel"]


def test_a_proxy_that_takes_less(gateway):
    work = {(f"service=s{number}", f"f{number}"): 1 for number in range(40)}
    path = write_minute(int(time.time()) - 600, work)
    gateway.interfere = lambda request: len(request.body) > 4000 and (413, {}, b"")
    takibi("push", path, gateway.url)

    assert len(gateway.requests[0].body) > 4000
    assert gateway.backend.stacks() == weights(path)


def test_a_partial_success_is_not_sent_again(gateway):
    write_minute(int(time.time()) - 600, WORK)
    gateway.interfere = lambda _: (200, {}, b"\x0a\x09\x08\x01\x12\x05quota")
    done = takibi("push", "folder", f"{gateway.url}/v1development/profiles", status=1)

    assert done.stderr.count("it refused 1 of the profiles: quota") == 1
    assert len(gateway.requests) == 6


@pytest.mark.parametrize(
    "answer", [(200, {"Content-Type": "text/html"}), (302, {"Location": "/"}), (404, {})]
)
def test_a_wrong_address_keeps_the_data(gateway, answer):
    write_minute(int(time.time()) - 600, WORK)
    gateway.interfere = lambda _: (*answer, b"")

    assert "Check the URL" in takibi("push", "folder", gateway.url, status=1).stderr
    assert len(gateway.requests) == 1
    gateway.interfere = lambda _: None
    takibi("push", "folder", gateway.url)
    assert gateway.backend.stacks() == weights("folder")


def test_tls_credentials_and_tenants(spawn):
    path = write_minute(int(time.time()) - 600, WORK)
    certificate = make_certificate()
    Path("basic").write_text("me:pass word\n")
    Path("token").write_text("from-a-file\n")
    trust = ["--ca-file", certificate[0]]

    with Gateway(Backend(spawn, "pyroscope"), certificate=certificate) as gateway:
        seen = []
        gateway.interfere = lambda request: seen.append(request.connection.getpeercert())

        def header(name, *options, **environment):
            takibi("push", path, *trust, *options, gateway.url, env=os.environ | environment)
            return gateway.requests[-1].headers[name]

        assert "--ca-file" in takibi("push", path, gateway.url, status=1).stderr
        assert not gateway.requests
        basic = f"Basic {base64.b64encode(b'me:pass word').decode()}"
        assert header("Authorization") is None
        assert header("Authorization", "--basic-auth-file", "basic") == basic
        assert header("Authorization", TAKIBI_BASIC_AUTH="me:pass word") == basic
        assert header("Authorization", "--bearer-token-file", "token") == "Bearer from-a-file"
        assert header("Authorization", TAKIBI_BEARER_TOKEN="t0ken") == "Bearer t0ken"
        assert not seen[-1]
        client = ["--cert-file", certificate[0], "--key-file", certificate[1]]
        assert header("X-Scope-OrgID", "--tenant", "team-a", *client) == "team-a"
        assert seen[-1]
        agent = ["agent", "--dir", "other", "--push", gateway.url, *trust, "env"]
        assert (
            "t0ken" not in takibi(*agent, env=os.environ | {"TAKIBI_BEARER_TOKEN": "t0ken"}).stdout
        )


def test_mistakes(gateway, spawn, shapes):
    write_minute(int(time.time()) - 600, WORK)
    Path("two").write_text("a\nX-Injected: b")
    url = gateway.url

    for words, status, message in [
        (["folder"], 2, "and a URL"),
        (["folder", "ftp://127.0.0.1"], 2, "not a URL"),
        (["folder", "http://me:secret@127.0.0.1"], 2, "--basic-auth-file"),
        (["folder", "--bearer-token-file", "none", url], 2, "cannot read none"),
        (["folder", "--bearer-token-file", "two", url], 1, "one line"),
        (["none.tkb", url], 1, "cannot read none.tkb"),
    ]:
        assert message in takibi("push", *words, status=status).stderr
    assert not gateway.requests
    agent = Agent(spawn, "--push", url, "-p", spawn(shapes, "plain", 600).pid)
    wait_until(lambda: agent.counters)
    assert "another takibi is pushing" in takibi("push", "folder", url, status=1).stderr


def test_libcurl_is_loaded_only_to_push():
    assert "libcurl" not in run("ldd", TAKIBI).stdout
    assert "without libcurl" in run(STATIC, "push", "any", "http://127.0.0.1:1", status=1).stderr
