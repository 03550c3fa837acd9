use conductor_ai::*;

struct S;

#[callbacks]
impl CallbackHandler for S {
    fn on_agent_end(&self, _: String, _: &HookContext) -> HookResult<String> {
        Ok(None)
    }
}

fn main() {}
