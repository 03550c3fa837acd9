use conductor_ai::*;

struct S;

#[tools]
impl S {
    fn ping(&self) {}
}

fn main() {
    let _ = S.into_tools();
}
