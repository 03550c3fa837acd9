use conductor_ai::*;

struct S;

#[tools]
impl S {
    /// A.
    #[tool]
    fn find(&self) {}

    /// B.
    #[tool(name = "find")]
    fn search(&self) {}
}

fn main() {
    let _ = S.into_tools();
}
