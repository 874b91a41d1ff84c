//! As allocs.c, on one thread.

#[inline(always)]
fn allocate(wanted: usize, least: usize, doublings: usize, keeps_one_in: usize) -> (usize, usize) {
    let (mut allocated, mut live, mut calls) = (0, 0, 0);
    while allocated < wanted {
        let size = least << (calls % doublings);
        let block: Vec<u8> = Vec::with_capacity(size);
        // Or the compiler would leave it out.
        unsafe { std::ptr::read_volatile(&block.as_ptr()) };
        allocated += size;
        if calls % keeps_one_in == 0 {
            live += size;
            std::mem::forget(block);
        }
        calls += 1;
    }
    (allocated, live)
}

#[no_mangle]
#[inline(never)]
fn tiny(wanted: usize) -> (usize, usize) {
    allocate(wanted, 16, 5, 13)
}

#[no_mangle]
#[inline(never)]
fn medium(wanted: usize) -> (usize, usize) {
    allocate(wanted, 1024, 9, 7)
}

#[no_mangle]
#[inline(never)]
fn huge(wanted: usize) -> (usize, usize) {
    allocate(wanted, 1 << 19, 6, 11)
}

fn main() {
    let bytes = std::env::args().nth(1).unwrap().parse::<usize>().unwrap() << 20;
    let (a, b, c) = (tiny(bytes), medium(2 * bytes), huge(3 * bytes));
    println!(
        r#"{{"alloc": {{"tiny": {}, "medium": {}, "huge": {}}}, "live": {{"tiny": {}, "medium": {}, "huge": {}}}}}"#,
        a.0, b.0, c.0, a.1, b.1, c.1
    );
}
