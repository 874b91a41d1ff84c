//! Works on two threads.
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

mod ledger {
    pub struct Ledger(pub super::BTreeMap<String, u64>);

    impl Ledger {
        #[inline(never)]
        pub fn balance(&mut self) -> usize {
            self.0.clear();
            for n in 0..20000u64 {
                self.0.insert(format!("{}", n * 7919 % 10007), n);
            }
            self.0.len()
        }
    }
}

fn work() {
    let start = Instant::now();
    let mut ledger = ledger::Ledger(BTreeMap::new());
    while start.elapsed() < Duration::from_millis(700) {
        assert!(ledger.balance() > 0);
    }
}

fn main() {
    let other = std::thread::spawn(work);
    work();
    other.join().unwrap();
}
