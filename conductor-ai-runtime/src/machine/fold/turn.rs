//! What a fact does to a turn and its calls.

use std::collections::BTreeSet;

use conductor_ai::{ModelReply, ToolCall};

use super::answer_key;
use crate::journal::{CallCheck, Changes, ResultCheck};
use crate::machine::Call;
use crate::machine::state::{Stage, Turn};

impl Turn {
    pub(super) fn new(reply: ModelReply) -> Self {
        let calls = reply.tool_calls.iter().map(Call::new).collect();
        Self { reply, calls, refusal: None, is_decided: false, notes: Vec::new() }
    }

    /// A call that a hook has left as it was keeps what is known of it.
    pub(super) fn rewrite(&mut self, reply: ModelReply) {
        let mut earlier = std::mem::take(&mut self.calls);
        let kept = |new: &ToolCall| {
            let index = earlier.iter().position(|old| old.call == *new);
            index.map_or_else(|| Call::new(new), |index| earlier.remove(index))
        };
        self.calls = reply.tool_calls.iter().map(kept).collect();
        self.reply = reply;
    }

    /// A guardrail that refuses several calls of one turn has used one retry.
    pub(super) fn refusal_keys(&self) -> BTreeSet<String> {
        let of_calls = self.calls.iter().filter_map(|call| Some(call.objection.as_ref()?.key.clone()));
        of_calls.chain(self.refusal.as_ref().map(|refusal| answer_key(&refusal.guardrail))).collect()
    }
}

impl Call {
    fn new(call: &ToolCall) -> Self {
        Self {
            call: call.clone(),
            is_decoded: false,
            is_garbled: false,
            stage: Stage::Unchecked,
            concern: None,
            needs_approval: false,
            objection: None,
            changes: Changes::default(),
        }
    }

    pub(super) fn check(&mut self, check: &CallCheck) {
        let CallCheck { arguments, is_decoded, result, objection, concern, needs_approval } = check.clone();
        (self.call.arguments, self.is_decoded) = (arguments, is_decoded);
        (self.objection, self.concern, self.needs_approval) = (objection, concern, needs_approval);
        self.stage = result.map_or(Stage::Ready, Stage::Withheld);
    }

    pub(super) fn check_result(&mut self, ResultCheck { replacement, objection }: &ResultCheck) {
        self.objection = objection.clone().or(self.objection.take());
        if let Some(result) = replacement.as_ref().or(self.result()) {
            self.stage = Stage::Checked(result.clone());
        }
    }
}
