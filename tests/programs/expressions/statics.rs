// Rust names and layouts. It waits until its input ends.
#![allow(dead_code, unused_unsafe)]

// As std::hint::black_box, which Debian 12's rustc lacks.
#[inline(never)]
fn black_box<T: Copy>(value: T) -> T {
    unsafe { std::ptr::read_volatile(&value) }
}

mod net {
    pub struct Config {
        pub limit: i64,
        pub pair: (u8, u32),
        pub retry: Option<u32>,
    }
    pub static mut CONFIG: Config = Config { limit: -4, pair: (1, 2), retry: Some(3) };
    pub static mut COUNTER: u32 = 7;
}

static mut WIDE: Option<u128> = None;
static mut NAME: &str = "ab";
thread_local!(static OWN: std::cell::Cell<u32> = const { std::cell::Cell::new(4) });

fn main() {
    OWN.with(|own| own.set(5));
    unsafe {
        black_box((std::ptr::addr_of_mut!(WIDE), std::ptr::addr_of_mut!(NAME)));
        black_box((std::ptr::addr_of_mut!(net::CONFIG), std::ptr::addr_of_mut!(net::COUNTER)));
    }
    println!();
    std::io::stdin().read_line(&mut String::new()).unwrap();
}
