"""Who holds the locks that threads wait for."""

import pytest
from support import Recording, record, run, takibi
from waits import assert_mostly_in, lock_waited_for_in, record_wall


def assert_held_in(recording, waiter, kind, holder, share=0.97):
    lock = lock_waited_for_in(recording, waiter)
    assert lock["name"] == kind
    assert_mostly_in(recording, lock["holders"], holder, share)


def test_a_mutex_whose_holder_sleeps(sampler, build):
    recording = record_wall(sampler, "--", build("locks.c"), "asleep", 1)

    assert_held_in(recording, "waits", "pthread mutex", "holds")
    assert "meanwhile held in\n" in takibi("report", "--list", "locks").stdout
    assert not recording.viewed("--event", "lock-holders").count("rests")
    (lock,) = recording.viewed("--list", "locks", "--focus", "waits").summary["locks"]
    assert_mostly_in(recording, lock["holders"], "holds")
    assert "lock-holders" not in takibi("script", "-i", "takibi.tkb").stdout
    assert "lock-holders" in takibi("script", "-i", "takibi.tkb", "--event", "lock-holders").stdout


@pytest.mark.alone
@pytest.mark.unsanitized
def test_a_mutex_whose_holder_runs(sampler, build):
    recording = record_wall(sampler, "--", build("locks.c"), "running", 1)

    assert_held_in(recording, "waits", "pthread mutex", "holds", share=0.99)


def test_a_rwlock_without_root(build, as_nobody):
    words = ["record", "--mode", "wall", "-F", 499, build("locks.c"), "rwlock", 1]
    run("./takibi", *words, **as_nobody)

    assert_held_in(Recording(), "waits", "pthread rwlock", "holds")


def test_an_owners_id_is_that_of_its_own_pid_namespace(root, build):
    command = ["unshare", "--pid", "--fork", build("locks.c"), "asleep", 1]

    assert_held_in(
        record("--mode", "wall", "-F", 499, "--", *command), "waits", "pthread mutex", "holds"
    )


@pytest.mark.parametrize("kind", ["forged", "garbled"])
def test_garbage_in_a_lock_gives_no_holder(build, kind):
    lock = lock_waited_for_in(record("--mode", "wall", "--", build("locks.c"), kind, 0.6), "waits")

    assert lock["weight"] > 0.3e9
    assert lock["holders"] == []


def test_a_lock_that_names_no_owner_has_its_waker(root, build):
    recording = record("--wakers", "-F", 499, "--", build("locks.rs", "-g", compiler="rustc"))
    lock = lock_waited_for_in(recording, "locks::waits")

    assert (lock["name"], lock["holders"]) == ("std::sync::Mutex", [])
    # One of the two waiters is woken by the other.
    assert_mostly_in(recording, lock["wakers"], "locks::holds", share=0.25)
    assert {place["name"] for place in lock["wakers"]} <= {
        "locks::holds",
        "locks::waits",
        "locks::repeat",
    }


def test_java(jdk, classes):
    recording = record("--mode", "wall", "-F", 299, "--", *jdk.command(classes, "Locks", 1.5))

    assert_held_in(recording, "Locks.waitsForMonitor", "Locks$Cache", "Locks.holdsMonitor", 0.9)
    reentrant = "java.util.concurrent.locks.ReentrantLock"
    assert_held_in(recording, "Locks.waitsForLock", reentrant, "Locks.holdsLock", 0.9)


@pytest.mark.parametrize("kind", ["mutex", "monitor"])
def test_ruby(ruby, kind):
    recording = record("--mode", "wall", "-F", 499, "--", *ruby.command("locks.rb", 1, kind))

    assert_held_in(recording, "Locks.waits", "Thread::Mutex", "Locks.holds", 0.9)


@pytest.mark.everywhere
def test_the_gvl(ruby):
    recording = record("--mode", "wall", "--", *ruby.command("locks.rb", 1, "gvl"))

    assert_held_in(recording, "Locks.wakes_late", "GVL", "Locks.computes", 0.9)


def test_the_gem(gem):
    recording = gem.profile("wall", "locks.rb", 1.5, "mutex")

    assert_held_in(recording, "Locks.waits", "Thread::Mutex", "Locks.holds", 0.9)
