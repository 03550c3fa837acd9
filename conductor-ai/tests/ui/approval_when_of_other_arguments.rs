fn is_large(cents: &str, _: &conductor_ai::HookContext) -> bool {
    cents.len() > 2
}

/// Pay.
#[conductor_ai::tool(approval_when = is_large)]
fn pay(cents: u32) -> u32 {
    cents
}

fn main() {}
