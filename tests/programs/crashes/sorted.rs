// Writes a variable from a callback that lies under many frames of the standard library.
#[no_mangle]
static mut COMPARISONS: i32 = 0;

fn less(a: &i32, b: &i32) -> std::cmp::Ordering {
    unsafe { COMPARISONS += 1 };
    a.cmp(b)
}

fn main() {
    let mut numbers: Vec<i32> = vec![2, 1];

    numbers.sort_by(less);
}
