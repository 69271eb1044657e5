// std::hint::black_box is newer than Debian 12's compiler.
fn black_box(value: u64) -> u64 {
    unsafe { std::ptr::read_volatile(&value) }
}

mod geometry {
    pub struct Square(pub u64);

    impl Square {
        #[inline(always)]
        fn area(&self) -> u64 {
            super::black_box(self.0).wrapping_mul(self.0)
        }

        #[inline(never)]
        pub fn total(rounds: u64) -> u64 {
            (0..rounds).fold(0, |sum, side| sum ^ Square(side).area())
        }
    }
}

fn main() {
    black_box(geometry::Square::total(black_box(100_000_000)));
}
