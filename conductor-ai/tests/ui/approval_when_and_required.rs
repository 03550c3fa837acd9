/// Pay.
#[conductor_ai::tool(approval_required, approval_when = is_large)]
fn pay(cents: u32) -> u32 {
    cents
}

fn main() {}
