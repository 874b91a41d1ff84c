"""Processes go by the titles that they give themselves, without what is private in them."""

import json
import os
import shutil
from pathlib import Path

import pytest
from needs import prepare
from support import assert_at_least, free_port, record, run, takibi, wait_until

ROLES = {
    "shop: indexer": "shop: indexer",
    "pg: 15/main: checkpointer ": "pg: checkpointer",
    "db: alice payroll 10.1.2.3(%d) SELECT": "db",
    "db: autovacuum worker payroll": "db: autovacuum worker",
    "web: master process /srv/alice/web --token hunter2": "web: master process",
    "cache: master process /usr/sbin/titled": "cache: master process",
    "unicorn worker[%d] -c alice.rb": "unicorn worker",
    "mailer": "mailer",
    "alice@example: idle": "titled",
    "job-1234%d": "titled",
}


def threads_in(recording, function=None):
    return {stack.thread for stack in recording.stacks if function in (None, *stack.frames)}


def rows_of_names(recording):
    """Of the samples in time order, how often one's name differs from the one before it."""
    text = takibi("script", "-i", recording.path, "-F", "comm").stdout
    names = [line.strip() for line in text.splitlines() if line.strip()]
    return [name for name, before in zip(names, [None, *names], strict=False) if name != before]


@pytest.mark.one_sampler
def test_only_the_role_is_kept(profile, build):
    recording = profile(build("titled.c"), 0.1, *ROLES)
    takibi("report", "-o", "all.json", "-o", "all.speedscope.json")

    assert threads_in(recording, "under_title") | {"titled"} == set(ROLES.values())
    for path in ("all.json", "all.speedscope.json"):
        for secret in ("alice", "payroll", "10.1.2.3", "hunter2", "SELECT"):
            assert secret not in Path(path).read_text()


def test_a_title_that_comes_after_the_fork(profile, build):
    recording = profile(build("titled.c"), 0.4, "shop: worker %d")
    titled = recording.viewed("--process", "^shop: worker$")

    assert_at_least(titled.count("under_title"), recording.count("under_title"), 0.9)
    assert recording.summary["processes"] <= 2


def test_attached_and_asleep(sampler, spawn):
    ruby = spawn("/usr/bin/ruby", "-e", "$0 = 'shop: mailer alice'; puts; $stdout.flush; sleep")
    ruby.stdout.readline()
    recording = record("--sampler", sampler, "--mode", "wall", "-p", ruby.pid, "-d", 0.3)

    assert threads_in(recording) == {"shop: mailer"}
    assert recording.summary["target"] == f"shop: mailer (pid {ruby.pid})"


def test_with_arguments_the_words_that_stay_are_kept(build):
    recording = record("--arguments", build("titled.c"), 0.5, "db: alice payroll query %d of many")
    names = [name for name in rows_of_names(recording) if name != "titled"]

    assert names[-1] == "db: alice payroll query"
    assert len(names) <= 2


def test_a_title_that_never_rests_makes_few_rows(build):
    recording = record(build("titled.c"), 0.6, "job%d")

    assert 1 < len(threads_in(recording)) <= 5
    assert rows_of_names(recording)[-1] == "titled"


def test_an_ordinary_first_argument_is_no_title(shapes):
    Path("My Tools").mkdir()
    shutil.copy(shapes, "My Tools/build")
    Path("job").write_text("#!/bin/sh\ni=0; while [ $i -lt 30000 ]; do i=$((i+1)); done\n")
    Path("job").chmod(0o755)
    recording = record("sh", "-c", "'My Tools/build' plain 0.1; ./job; true")

    assert threads_in(recording) | {"sh"} == {"sh", "build", "job"}


def names_of_server(server, is_ready, *options, **how):
    wait_until(is_ready)
    record("--mode", "wall", "-p", server.pid, *options, **how)
    firefox = json.loads(takibi("report", "--format", "firefox", "-o", "-").stdout)
    return {thread["processName"] for thread in firefox["threads"]}


def test_postgresql(as_nobody, spawn):
    prepare("postgresql")
    tools = max(Path("/usr/lib/postgresql").glob("*/bin"))
    run(tools / "initdb", "--no-sync", "-A", "trust", "-U", "alice", "data", **as_nobody)
    settings = ["-k", Path.cwd(), "-h", "", "-c", "cluster_name=15/main"]
    server = spawn(tools / "postgres", "-D", "data", *settings, **as_nobody)
    query = [tools / "psql", "-h", Path.cwd(), "-U", "alice", "postgres", "-c"]
    try:
        names = names_of_server(
            server,
            lambda: not run(*query, "select 1", status=None).returncode,
            *("--", *query, "select pg_sleep(0.5)"),
        )
    finally:
        # Its children are in process groups of their own.
        server.send_signal(3)
        server.wait()

    assert {"postgres", "postgres: checkpointer", "postgres: background writer"} <= names
    assert "postgres: logical replication launcher" in names
    assert not any("alice" in name or "local" in name for name in names)


def test_nginx(spawn):
    Path("nginx.conf").write_text("daemon off; pid pid; error_log stderr; events {}")
    server = spawn("/usr/sbin/nginx", "-e", "stderr", "-p", Path.cwd(), "-c", "nginx.conf")
    children = Path(f"/proc/{server.pid}/task/{server.pid}/children")

    assert names_of_server(server, children.read_text, "-d", 0.5) == {
        "nginx: master process",
        "nginx: worker process",
    }


def test_redis(spawn):
    server = spawn("redis-server", "--port", 0, "--unixsocket", "socket", "--save", "")
    slowly = "config set rdb-key-save-delay 500000\nset a b\nbgsave\nblpop none 0.5\n"
    names = names_of_server(
        server, lambda: os.path.exists("socket"), "--", "redis-cli", "-s", "socket", input=slowly
    )

    assert names == {"redis-server", "redis-rdb-bgsave"}


def test_puma(spawn):
    Path("config.ru").write_text("run ->(_) { [200, {}, []] }")
    server = spawn("/usr/bin/puma", "-w", 1, "-b", f"tcp://127.0.0.1:{free_port()}")

    assert names_of_server(server, lambda: "booted" in server.stdout.readline(), "-d", 0.3) == {
        "puma",
        "puma: cluster worker",
    }
