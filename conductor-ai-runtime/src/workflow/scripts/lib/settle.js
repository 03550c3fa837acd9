// Ends a turn: adds its news to the conversation, merges the state, and decides what follows.

/** @import { Compacted, End, Entry, HeldResults, JsonObject, OwnOutcome, Sealed, ServerMessage, StateChanges, TurnContext, TurnRecord } from '../records.js' */
/** @import { Output } from './output.js' */
import { selectHeld } from './held.js';
import { loadedAfter } from './loaded.js';
import { outputOf } from './output.js';
import { failed } from './problem.js';
import { AGAIN, NOT_RUN, TOO_LONG } from './protocol.js';
import { seal, unseal } from './sealed.js';
import { readSignals } from './signals.js';
import { storedSize } from './size.js';
import { BYTES_PER_PASS, MAX_CONVERSATION_BYTES, needsLeg, storedAfter } from './stored.js';

/**
 * @typedef {object} Abilities What a script includes for its kind of model.
 * @property {(turn: number) => TurnRecord} readReply For a turn that has taken a shortcut.
 * @property {(news: Entry[], sources: (HeldResults | null | undefined)[]) => Entry[]} [withHeld] Unless our worker keeps the conversation.
 * @property {(news: Entry[]) => ServerMessage[]} [render]
 */

/**
 * @typedef {object} Inputs
 * @property {Sealed<TurnContext>} context
 * @property {Sealed<TurnRecord>} record The reply. After a shortcut, that of an earlier turn.
 * @property {Sealed<TurnRecord> | null} [withResults] The record after the tool steps, of the latest turn that had any.
 * @property {string} [route] The case that the turn has taken, if there are shortcuts.
 * @property {Sealed<OwnOutcome> | null} [outcome] The lone call's.
 * @property {HeldResults | null} [heldByLoneCall]
 * @property {HeldResults | null} [heldByFork]
 * @property {number | null} [spent] The bytes that the loop holds of a hook's messages.
 * @property {string} [part] These are as in the context.
 * @property {number | null} [tokens]
 * @property {number | null} [position]
 * @property {Sealed<Compacted> | null} [compaction] What a hosted model's task has done.
 * @property {boolean | null} stop
 * @property {string | null} signals
 * @property {boolean | null} [earlierStop] What the execution before was told.
 * @property {string | null} [earlierSignals]
 * @property {string} execution
 * @property {string | null} [status] This step's own, from the time before.
 */

/**
 * @typedef {object} Config
 * @property {string} name
 * @property {number} maxTurns
 * @property {number} maxPasses In one execution.
 * @property {string} full The case that takes no shortcut.
 * @property {number} copies How often the loop holds a reply that takes it.
 * @property {number} requestCopies How many steps of a turn are given the conversation, unless our worker keeps it.
 * @property {boolean} givesOutput Whether an answer is the run's, as it is.
 * @property {string} own This step.
 * @property {string} afterLegs The step that stands for it once a run has gone on in legs.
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
 * @property {string} held The path of the results that it only refers to.
 * @property {'parts'} [kept] The opening step's input that leads to the log, if a step after the loop reads that.
 * @property {string} [after] The part that it follows.
 * @property {Sealed<Compacted> | null} [compaction] What comes before it.
 * @property {Sealed<TurnContext>} context
 * @property {'turn' | 'leg' | 'answer' | 'ended'} next
 * @property {boolean} again
 * @property {string} last The step that has the run's last record.
 * @property {ServerMessage[]} [messages] The news, if another turn follows.
 * @property {Sealed<TurnRecord>} [record]
 * @property {Output} [output]
 */

/**
 * @param {TurnRecord} reply
 * @param {Inputs['outcome']} outcome
 * @returns {TurnRecord}
 */
function withOutcome(reply, outcome) {
  const { changes, ...given } = outcome ? unseal(outcome) : {};
  const result = { error: "The tool's task ended without a result." };
  return { ...reply, calls: reply.calls.map((call) => ({ ...call, result, ...given })), changes };
}

/**
 * @param {Inputs} inputs
 * @param {() => TurnRecord} readReply
 * @param {boolean} tookShortcut
 * @returns {Turn}
 */
function readTurn({ record, withResults, outcome }, readReply, tookShortcut) {
  const reply = tookShortcut ? withOutcome(readReply(), outcome) : unseal(record);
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
  const unrun = { error: end ? NOT_RUN : 'There are no tools.' };
  for (const { id, name, result, at } of hasCalls ? done.calls : []) {
    news.push({ role: 'tool', call_id: id, name, result: result ?? unrun, at });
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
 * The context after any pass.
 * @param {TurnContext} context
 * @param {Inputs} inputs
 * @returns {TurnContext}
 */
function afterPass(context, { part, tokens, position }) {
  const { passes, leg, deadline = Infinity } = context;
  const isOverdue = Date.now() > deadline || undefined;
  const reported = { tokens: tokens ?? undefined, position: position ?? context.position };
  return { ...context, ...reported, part, passes: passes + 1, leg: leg && { ...leg, isOverdue } };
}

/**
 * Ends a pass that has no reply, since it has compacted the conversation, found it too long, or is retried.
 * @param {Inputs} inputs
 * @param {Config} config
 * @returns {Settled}
 */
function askAgain(inputs, config) {
  const context = unseal(inputs.context);
  const { compaction, spent } = inputs;
  const used = BYTES_PER_PASS + (spent ?? 0) + storedSize(inputs.context) + 2 * storedSize(compaction ?? '');
  /** @type {TurnContext} */
  const next = {
    ...afterPass(context, inputs),
    tokens: undefined,
    stored: { ...context.stored, loop: context.stored.loop + used },
    isTooLong: context.isTooLong || inputs.route === TOO_LONG,
    isCompacted: inputs.route === AGAIN,
  };
  const again = !needsLeg(next, config, false);
  const settled = {
    news: seal([]),
    held: selectHeld([]),
    after: context.part,
    compaction,
    context: seal(next),
  };
  return { ...settled, again, next: again ? 'turn' : 'leg', kept: 'parts', last: config.afterLegs };
}

/**
 * @param {Inputs} inputs
 * @param {Config} config
 * @param {Abilities} abilities
 * @returns {Settled}
 */
export function settle(inputs, config, { readReply, withHeld, render }) {
  if (inputs.route === AGAIN || inputs.route === TOO_LONG) return askAgain(inputs, config);
  const context = unseal(inputs.context);
  const tookShortcut = (inputs.route ?? config.full) !== config.full;
  const turn = readTurn(inputs, () => readReply(context.turn), tookShortcut);
  const { reply, done, hasCalls } = turn;
  // The step fails, and not only the run, since the server can retry a step. The model is then asked again.
  if (reply.end?.kind === 'failed' && !reply.end.ofPlan) {
    if (String(inputs.status).startsWith('FAILED')) return askAgain(inputs, config);
    throw new Error(reply.end.reason);
  }
  const refusals = countRefusals(context.refusals, done);
  const isStopped = inputs.stop === true || inputs.earlierStop === true;
  const mayGoOn = context.turn < config.maxTurns && !isStopped;
  const signals = mayGoOn ? readSignals(inputs.signals, inputs.earlierSignals).slice(context.signals) : [];

  let end = done.end ?? refusals.end;
  const entries = newsOf(turn, end);
  for (const text of signals) entries.push({ role: 'user', text });
  const hasAnswer = hasCalls ? done.answer !== undefined : !reply.refusal;
  const isAnswer = Boolean(done.transfer) || (hasAnswer && !signals.length);
  if (!isAnswer && !mayGoOn) end ??= endWithoutAnswer(reply, context.turn, isStopped);

  const news = seal(entries);
  const { stored, bytes } = storedAfter(context.stored, inputs, done, news, tookShortcut ? 3 : config.copies);
  if (withHeld && !isAnswer && stored.conversation > MAX_CONVERSATION_BYTES) {
    const remedy = render ? 'add a `compaction`, or use `Model::hosted`' : 'have the tools return less';
    end ??= failed(
      `the conversation is over ${MAX_CONVERSATION_BYTES} bytes, which is all that a step can hold; ${remedy}`,
    );
  }
  // Another turn here needs the results in the news, and the server's model needs them as messages too.
  if (withHeld) stored.loop += render ? 2 * bytes : bytes;
  /** @type {TurnContext} */
  const next = {
    ...afterPass(context, inputs),
    state: mergeState(context.state, done.changes ?? []),
    turn: context.turn + 1,
    refusals: refusals.counts,
    signals: context.signals + signals.length,
    inbox: context.inbox?.slice(done.taken),
    loaded: loadedAfter(context.loaded, entries),
    stored,
    isTooLong: undefined,
    isCompacted: undefined,
  };
  const held = selectHeld(isAnswer || end ? [] : done.calls.flatMap((call) => call.at ?? []));
  const settled = {
    news,
    held,
    after: context.part,
    compaction: inputs.compaction,
    context: seal(next),
    again: false,
    last: config.own,
  };
  if (!isAnswer && !end) {
    if (needsLeg(next, config, Boolean(withHeld)))
      return { ...settled, next: 'leg', kept: 'parts', last: config.afterLegs };
    if (!withHeld) return { ...settled, next: 'turn', again: true };
    const whole = withHeld(entries, [inputs.heldByLoneCall, inputs.heldByFork]);
    return { ...settled, next: 'turn', again: true, news: seal(whole), messages: render?.(whole) };
  }
  /** @type {TurnRecord} */
  const record = {
    text: end || done.transfer ? '' : (done.answer ?? reply.text),
    calls: [],
    end,
    transfer: done.transfer,
  };
  if (end?.ofPlan) return { ...settled, next: 'ended', kept: 'parts', record: seal(record) };
  if (end || !config.givesOutput) return { ...settled, next: end ? 'ended' : 'answer', record: seal(record) };
  const output = outputOf(record, next, { speaker: config.name, execution: inputs.execution });
  return { ...settled, next: 'answer', output };
}
