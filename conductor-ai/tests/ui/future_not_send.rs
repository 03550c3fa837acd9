use conductor_ai::*;

/// Do.
#[tool]
async fn ping() -> u8 {
    let shared = std::rc::Rc::new(1);
    std::future::ready(()).await;
    *shared
}

fn main() {
    let _ = ping::tool();
}
