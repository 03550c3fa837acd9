fn is_large(cents: u32) -> bool {
    cents > 100
}

/// Pay.
#[conductor_ai::tool(approval_when = is_large)]
fn pay(cents: u32) -> u32 {
    cents
}

fn main() {}
