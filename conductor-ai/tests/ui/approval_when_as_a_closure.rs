/// Pay.
#[conductor_ai::tool(approval_when = |cents| cents > 100)]
fn pay(cents: u32) -> u32 {
    cents
}

fn main() {}
