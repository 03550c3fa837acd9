use conductor_ai::*;

/// Do.
#[tool]
fn a_very_long_name_a_very_long_name_a_very_long_name_a_very_long_name_x() {}

fn main() {}
