use conductor_ai::*;

/// Do.
#[tool]
fn ping<T>(_value: T) {}

fn main() {
    let _ = ping::tool();
}
