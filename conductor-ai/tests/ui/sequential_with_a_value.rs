/// Edit.
#[conductor_ai::tool(sequential = "files")]
fn edit() {}

fn main() {}
