/// Edit.
#[conductor_ai::tool(external, sequential)]
fn edit(text: String);

fn main() {}
