//! What a tool's parameters need of the program, and can be checked before any call.

use crate::context::{ValueType, Values};

/// What its `#[provided]` and `#[state]` parameters name.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Needs {
    pub(crate) values: Vec<ValueType>,
    /// The keys of the state that may not be absent.
    pub state_keys: Vec<&'static str>,
}

impl Needs {
    /// What is wrong if `values` lacks any. `provide` is the method that would add one.
    pub fn unprovided(&self, values: &Values, provide: &str) -> Option<String> {
        let problem = |wanted: &ValueType| {
            let other =
                values.near_miss(*wanted).map(|given| format!(", or take the `{given}` that it was given"));
            format!("no `{}` was provided; pass one to `{provide}`{}", wanted.name, other.unwrap_or_default())
        };
        let problems: Vec<_> =
            self.values.iter().filter(|wanted| !values.has(**wanted)).map(problem).collect();
        (!problems.is_empty()).then(|| problems.join(". Also, "))
    }
}
