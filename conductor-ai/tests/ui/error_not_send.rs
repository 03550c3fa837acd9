use conductor_ai::*;

/// Do.
#[tool]
async fn ping() -> Result<(), Box<dyn std::error::Error>> {
    Ok(())
}

fn main() {
    let _ = ping::tool();
}
