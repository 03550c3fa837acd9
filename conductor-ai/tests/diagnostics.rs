//! Each mistake gives one error, on the faulty token. The `.stderr` files are those of Rust 1.95.

#[test]
fn each_mistake_gives_one_plain_error() {
    trybuild::TestCases::new().compile_fail("tests/ui/*.rs");
}
