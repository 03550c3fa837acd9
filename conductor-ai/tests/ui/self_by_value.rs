use conductor_ai::*;

struct S;

#[tools]
impl S {
    /// Do.
    #[tool]
    fn ping(self) {}
}

fn main() {
    let _ = S.into_tools();
}
