fn is_large(cents: u32, _: &conductor_ai::HookContext) -> u32 {
    cents
}

/// Pay.
#[conductor_ai::tool(approval_when = is_large)]
fn pay(cents: u32) -> u32 {
    cents
}

fn main() {}
