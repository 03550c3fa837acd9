use conductor_ai::*;

struct S;

impl S {
    /// Do.
    #[tool]
    fn ping(&self) {}
}

fn main() {}
