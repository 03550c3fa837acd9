use conductor_ai::*;

struct S;

impl CallbackHandler for S {
    async fn on_agent_end(&self, _: String, _: &HookContext) -> HookResult<String> {
        Ok(None)
    }
}

fn main() {}
