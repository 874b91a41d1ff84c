// Two threads wait for a Mutex that a third holds half of the time.
use std::sync::Mutex;
use std::thread::{scope, sleep};
use std::time::{Duration, Instant};

static LOCK: Mutex<u64> = Mutex::new(0);

#[inline(never)]
fn holds() {
    let mut count = LOCK.lock().unwrap();
    sleep(Duration::from_millis(2));
    *count += 1;
    drop(count);
    unsafe { std::ptr::read_volatile(&0u8) }; // or the unlock is a tail call
}

#[inline(never)]
fn waits() {
    *LOCK.lock().unwrap() += 2;
}

fn repeat(step: fn(), rest_ms: u64) {
    let start = Instant::now();
    while start.elapsed() < Duration::from_secs(1) {
        step();
        sleep(Duration::from_millis(rest_ms));
    }
}

fn main() {
    scope(|threads| {
        threads.spawn(|| repeat(waits, 1));
        threads.spawn(|| repeat(waits, 1));
        repeat(holds, 2);
    });
}
