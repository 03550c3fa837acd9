use conductor_ai::*;

struct S;

#[tools]
impl S {
    const MAX: u8 = 9;

    /// Do.
    #[tool]
    fn ping(#[schemars(range(max = Self::MAX))] _n: u8) {}
}

fn main() {
    let _ = (S.into_tools(), S::MAX);
}
