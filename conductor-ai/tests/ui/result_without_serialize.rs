use conductor_ai::*;

struct Forecast;

/// Do.
#[tool]
async fn ping() -> std::io::Result<Forecast> {
    Ok(Forecast)
}

fn main() {
    let _ = ping::tool();
}
