// Holds one value of each library type at the line that is marked, and then changes some of them.
use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

thread_local! {
    static DEPTH: Cell<u32> = const { Cell::new(0) };
    static LAZY: RefCell<Vec<u8>> = RefCell::new(Vec::new());
}
static HITS: AtomicUsize = AtomicUsize::new(0);

struct Node {
    value: i32,
    x: Cell<i32>,
}

fn node(value: i32) -> Node {
    Node { value, x: Cell::new(0) }
}

fn main() {
    let mut name = String::from("idle");
    let word = "word";
    let mut numbers = vec![1, 2, 3];
    let borrowed = &[4u8, 5][..];
    let boxed = Box::new(node(6));
    let counted = Rc::new(RefCell::new(node(7)));
    let locked = Arc::new(Mutex::new(8u32));
    let some = Some(3);
    let none: Option<Box<Node>> = None;
    let flag = AtomicBool::new(true);
    LAZY.with(|lazy| lazy.borrow_mut().push(9));
    counted.borrow().x.set(1); // ready
    *locked.lock().unwrap() = 9;
    numbers.push(4);
    name.push_str(" and busy");
    name = String::from("done");
    DEPTH.with(|depth| depth.set(5));
    HITS.fetch_add(2, Ordering::SeqCst);
    println!("{} {} {:?} {:?} {:?}", name, word, borrowed, some, flag);
    std::process::exit(boxed.value - 6 + none.is_some() as i32);
}
