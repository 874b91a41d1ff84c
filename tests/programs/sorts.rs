//! All of its time is one call to sort.

#[inline(never)]
fn arrange(numbers: &mut [u64]) -> u64 {
    numbers.sort(); // the sort
    numbers[numbers.len() / 2]
}

fn main() {
    let mut numbers: Vec<u64> = (0..8_000_000u64)
        .map(|n| n.wrapping_mul(n).wrapping_mul(0x9e37_79b9_7f4a_7c15))
        .collect();
    println!("{}", arrange(&mut numbers));
}
