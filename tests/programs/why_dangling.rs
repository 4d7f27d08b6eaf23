// A use after free for `debugdctl why`. Every Box comes from the same function of Rust's library,
// which jumps to malloc, and one of the later ones takes the place of the freed node.

// As std::hint::black_box, which Debian 12's rustc lacks.
#[inline(never)]
fn black_box<T: Copy>(value: T) -> T {
    unsafe { std::ptr::read_volatile(&value) }
}

struct Node {
    value: Box<u64>,
    weight: u64,
}

#[inline(never)]
fn total(node: *const Node) -> u64 {
    unsafe { *(*node).value + (*node).weight }
}

fn main() {
    let node: Box<Node> = Box::new(Node { value: Box::new(1), weight: 2 });
    let first: *const Node = black_box(&*node);
    drop(node); // guilty dangling

    let mut numbers: Vec<Box<u64>> = Vec::with_capacity(100);
    for number in 0..8 {
        numbers.push(Box::new(number));
    }
    black_box(&numbers);
    println!("{}", total(first));
}
