const context = JSON.parse($.context);
const short = shortcut(context.turn);
const reply = short ?? JSON.parse($.record);
// Unless this turn had calls, the tool steps still hold those of an earlier one.
const hasCalls = reply.calls.length > 0 && !reply.end;
const done = short ?? (hasCalls && $.withResults ? JSON.parse($.withResults) : reply);
let end = done.end;

const state = new Map(Object.entries(context.state));
for (const { updates, removals } of done.changes ?? []) {
  removals.forEach((key) => state.delete(key));
  Object.entries(updates).forEach(([key, value]) => state.set(key, value));
}

// A guardrail that refuses several calls of one turn has used one retry.
const refusals = [done, ...done.calls].flatMap((refused) => refused.refusal ?? []);
for (const { key, guardrail, reason, max_retries, text } of new Map(refusals.map((refusal) => [refusal.key, refusal])).values()) {
  context.refusals[key] = (context.refusals[key] ?? 0) + 1;
  if (context.refusals[key] > max_retries) end ??= { kind: 'refused', guardrail, reason, text };
}

const toolCalls = hasCalls ? reply.calls.map((call) => ({ id: call.id, name: call.name, arguments: call.arguments })) : [];
const news = [{ role: 'assistant', text: reply.text, tool_calls: toolCalls, private: Boolean(reply.refusal || reply.end) }];
if (hasCalls) {
  const unrun = { error: end ? 'The call was not run.' : 'There are no tools.' };
  news.push(...done.calls.map((call) => ({ role: 'tool', call_id: call.id, name: call.name, result: call.result ?? unrun })));
}
if (done.comment) news.push({ role: 'user', text: 'The calls were approved, with this comment: ' + done.comment });
if (reply.refusal) news.push({ role: 'user', text: 'That answer was refused. ' + reply.refusal.reason + '\nAnswer again.', private: true });

// Our client keeps a sealed list of all signals in the variable; any other puts one text there.
const signals = !$.signals ? [] : $.signals.startsWith('["') ? JSON.parse($.signals) : [$.signals];
const hasTurnsLeft = context.turn < config.maxTurns && $.stop !== true;
const unread = hasTurnsLeft ? signals.slice(context.signals) : [];
news.push(...unread.map((text) => ({ role: 'user', text })));

const isAnswer = Boolean(done.transfer) || (!hasCalls && !reply.refusal && !unread.length);
if (!isAnswer && $.stop === true) end ??= { kind: 'stopped' };
if (!isAnswer && !hasTurnsLeft) {
  const last = reply.refusal ? ', and the last answer was refused: ' + reply.refusal.reason : '; raise `max_turns`';
  end ??= { kind: 'turn_limit', reason: 'there was no answer after ' + context.turn + ' model calls' + last };
}
const next = { ...context, state: Object.fromEntries(state), turn: context.turn + 1, signals: context.signals + unread.length };
const settled = { news: seal(news), context: seal(next) };
if (!isAnswer && !end) return { ...settled, again: true, messages: render(news), log: config.keepsLog ? [settled.news] : [] };
const record = { text: end || done.transfer ? '' : reply.text, calls: [], end, transfer: done.transfer };
return { ...settled, again: false, hasEnded: Boolean(end), record: seal(record), output: outputOf(record, next) };
