// Ends a turn: adds its news to the conversation, merges the state, and decides whether another
// turn follows.

/** @import { End, Entry, JsonObject, Sealed, ServerMessage, StateChanges, ToolResult, TurnContext, TurnRecord } from '../records.js' */
/** @import { Output } from './output.js' */
import { outputOf } from './output.js';
import { seal, unseal } from './sealed.js';

/**
 * @typedef {object} Shortcut
 * @property {string} taken
 * @property {Sealed<{ result?: ToolResult, changes?: StateChanges[] }> | null} outcome The lone call's.
 */

/**
 * @typedef {object} Abilities What a script includes for its kind of model.
 * @property {(turn: number) => TurnRecord} readReply For a turn that has taken a shortcut.
 * @property {(news: Entry[]) => ServerMessage[]} [render]
 */

/**
 * @typedef {object} Inputs
 * @property {Sealed<TurnContext>} context
 * @property {Sealed<TurnRecord>} record The reply. After a shortcut, that of an earlier turn.
 * @property {Sealed<TurnRecord> | null} [withResults] The record after the tool steps, of the latest turn that had any.
 * @property {Shortcut} [shortcut]
 * @property {boolean | null} stop
 * @property {string | null} signals
 * @property {string} execution
 */

/**
 * @typedef {object} Config
 * @property {string} name
 * @property {number} maxTurns
 * @property {boolean} keepsLog
 * @property {string} full The case that takes no shortcut.
 */

/**
 * @typedef {object} Turn
 * @property {TurnRecord} reply With the calls as the model made them.
 * @property {TurnRecord} done With what became of them.
 * @property {boolean} hasCalls
 */

/**
 * @typedef {object} Settled
 * @property {Sealed<Entry[]>} news
 * @property {Sealed<TurnContext>} context
 * @property {boolean} again
 * @property {ServerMessage[]} [messages] The news, if another turn follows.
 * @property {Sealed<Entry[]>[]} [log] The same.
 * @property {boolean} [hasEnded] Whether the run has no answer, if none follows.
 * @property {Sealed<TurnRecord>} [record]
 * @property {Output} [output]
 */

/**
 * @param {TurnRecord} reply
 * @param {Shortcut} shortcut
 * @returns {TurnRecord}
 */
function withOutcome(reply, shortcut) {
  const outcome = shortcut.outcome ? unseal(shortcut.outcome) : {};
  const result = outcome.result ?? { error: "The tool's task ended without a result." };
  return { ...reply, calls: reply.calls.map((call) => ({ ...call, result })), changes: outcome.changes };
}

/**
 * @param {Inputs} inputs
 * @param {() => TurnRecord} readReply
 * @param {string} full
 * @returns {Turn}
 */
function readTurn({ record, withResults, shortcut }, readReply, full) {
  const tookShortcut = shortcut && shortcut.taken !== full;
  const reply = tookShortcut ? withOutcome(readReply(), shortcut) : unseal(record);
  const hasCalls = reply.calls.length > 0 && !reply.end;
  return { reply, hasCalls, done: !tookShortcut && hasCalls && withResults ? unseal(withResults) : reply };
}

/**
 * @param {JsonObject} state
 * @param {StateChanges[]} changes
 * @returns {JsonObject}
 */
function mergeState(state, changes) {
  const merged = new Map(Object.entries(state));
  for (const { updates, removals } of changes) {
    for (const key of removals) merged.delete(key);
    for (const [key, value] of Object.entries(updates)) merged.set(key, value);
  }
  return Object.fromEntries(merged);
}

/**
 * Gives the new counts, and the end of the run if a guardrail has no retry left.
 * @param {TurnContext['refusals']} earlier
 * @param {TurnRecord} done
 * @returns {{ counts: TurnContext['refusals'], end?: End }}
 */
function countRefusals(earlier, done) {
  // A guardrail that refuses several calls of one turn has used one retry.
  const refusals = [done, ...done.calls].flatMap((refused) => refused.refusal ?? []);
  const counts = { ...earlier };
  /** @type {End | undefined} */
  let end;
  for (const { key, guardrail, reason, max_retries, text } of new Map(
    refusals.map((one) => [one.key, one]),
  ).values()) {
    counts[key] = (counts[key] ?? 0) + 1;
    if (counts[key] > max_retries) end ??= { kind: 'refused', guardrail, reason, text };
  }
  return { counts, end };
}

/**
 * @param {Turn} turn
 * @param {End | undefined} end
 * @returns {Entry[]}
 */
function newsOf({ reply, done, hasCalls }, end) {
  const calls = hasCalls
    ? reply.calls.map(({ id, name, arguments: args }) => ({ id, name, arguments: args }))
    : [];
  const { text, reasoning } = reply;
  /** @type {Entry[]} */
  const news = [
    { role: 'assistant', text, tool_calls: calls, reasoning, private: Boolean(reply.refusal || reply.end) },
  ];
  const unrun = { error: end ? 'The call was not run.' : 'There are no tools.' };
  for (const { id, name, result } of hasCalls ? done.calls : []) {
    news.push({ role: 'tool', call_id: id, name, result: result ?? unrun });
  }
  if (done.comment)
    news.push({ role: 'user', text: `The calls were approved, with this comment: ${done.comment}` });
  if (reply.refusal) {
    news.push({
      role: 'user',
      text: `That answer was refused. ${reply.refusal.reason}\nAnswer again.`,
      private: true,
    });
  }
  return news;
}

/**
 * Our client keeps a sealed list of all signals in the variable. Any other puts one text there.
 * @param {string | null} variable
 * @returns {string[]}
 */
function readSignals(variable) {
  if (!variable) return [];
  try {
    const signals = unseal(/** @type {Sealed<string[]>} */ (variable));
    return signals.every((signal) => typeof signal === 'string') ? signals : [variable];
  } catch {
    return [variable];
  }
}

/**
 * How a run ends that has no answer yet and may take no further turn.
 * @param {TurnRecord} reply
 * @param {number} turn
 * @param {boolean} isStopped
 * @returns {End}
 */
function endWithoutAnswer({ refusal }, turn, isStopped) {
  if (isStopped) return { kind: 'stopped' };
  const advice = refusal ? `, and the last answer was refused: ${refusal.reason}` : '; raise `max_turns`';
  return { kind: 'turn_limit', reason: `there was no answer after ${turn} model calls${advice}` };
}

/**
 * @param {Inputs} inputs
 * @param {Config} config
 * @param {Abilities} abilities
 * @returns {Settled}
 */
export function settle(inputs, config, { readReply, render }) {
  const context = unseal(inputs.context);
  const turn = readTurn(inputs, () => readReply(context.turn), config.full);
  const { reply, done, hasCalls } = turn;
  const refusals = countRefusals(context.refusals, done);
  const isStopped = inputs.stop === true;
  const mayGoOn = context.turn < config.maxTurns && !isStopped;
  const signals = mayGoOn ? readSignals(inputs.signals).slice(context.signals) : [];

  let end = done.end ?? refusals.end;
  const news = newsOf(turn, end);
  for (const text of signals) news.push({ role: 'user', text });
  const isAnswer = Boolean(done.transfer) || (!hasCalls && !reply.refusal && !signals.length);
  if (!isAnswer && !mayGoOn) end ??= endWithoutAnswer(reply, context.turn, isStopped);

  /** @type {TurnContext} */
  const next = {
    ...context,
    state: mergeState(context.state, done.changes ?? []),
    turn: context.turn + 1,
    refusals: refusals.counts,
    signals: context.signals + signals.length,
  };
  const settled = { news: seal(news), context: seal(next) };
  if (!isAnswer && !end) {
    return { ...settled, again: true, messages: render?.(news), log: config.keepsLog ? [settled.news] : [] };
  }
  /** @type {TurnRecord} */
  const record = { text: end || done.transfer ? '' : reply.text, calls: [], end, transfer: done.transfer };
  const output = outputOf(record, next, { speaker: config.name, execution: inputs.execution });
  return { ...settled, again: false, hasEnded: Boolean(end), record: seal(record), output };
}
