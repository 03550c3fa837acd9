// Speaking to a member of a team, and hearing its answer.

/** @import { Context, Dialect, End, Heard, Member, MemberOutput, Sealed, StartRecord, TeamContext } from '../records.js' */
import { guard } from './expose.js';
import { endOfFinish } from './finish.js';
import { fromInert, toInert } from './inert.js';
import { FORMAT } from './protocol.js';
import { replyText } from './reply.js';
import { unseal } from './sealed.js';

/**
 * @typedef {object} Brief What the steps that run and hear a member are given.
 * @property {string} speaker
 * @property {Dialect} dialect
 * @property {string} step
 * @property {string} prompt
 * @property {string} [session]
 * @property {string[]} [media]
 */

/**
 * @param {Context & { media: string[] }} run
 * @returns {TeamContext}
 */
export function firstContext({ session, state, media, team, origin }) {
  return { format: FORMAT, session, state, media, team, origin, turns: 0 };
}

/**
 * A member is given one text, of which earlier messages become part.
 * @param {StartRecord} record
 * @returns {string}
 */
export function promptWithHistory({ text, history }) {
  const earlier = history.flatMap((entry) =>
    'text' in entry && entry.text ? [`[${entry.role}]: ${entry.text}`] : [],
  );
  return earlier.length ? [...earlier, `[user]: ${text}`].join('\n\n') : text;
}

/**
 * @param {Member} member
 * @param {string} prompt
 * @param {TeamContext} context
 * @returns {Brief}
 */
export function briefOf({ name: speaker, dialect, step }, prompt, { session, media }) {
  const brief = { speaker, dialect, step, prompt: dialect === 'current' ? guard(prompt) : toInert(prompt) };
  // Any other member finds these two in the context.
  return dialect === 'foreign'
    ? { ...brief, session: toInert(session ?? ''), media: media.map(toInert) }
    : brief;
}

/**
 * The server's own workflow completes even when it has no answer.
 * @param {MemberOutput} output
 * @returns {End | undefined}
 */
function endOfForeign({ result, finishReason }) {
  if (result === undefined) return { kind: 'rejected' };
  if (finishReason === 'TOOL_CALLS')
    return { kind: 'turn_limit', reason: 'the external agent had not finished' };
  const end = endOfFinish(finishReason ?? '');
  // A workflow that is written by hand may have its own word for success.
  return end?.kind === 'failed' && result ? undefined : end;
}

/**
 * @param {string} speaker
 * @param {Dialect} dialect
 * @param {MemberOutput} output
 * @returns {Heard}
 */
export function hear(speaker, dialect, output) {
  const { result, subWorkflowId: execution, transfer_to: to, transfer_message: message = '' } = output;
  const end = dialect === 'foreign' ? endOfForeign(output) : undefined;
  const said = end ? '' : replyText(result);
  const transfer = dialect === 'current' && to ? { to, message } : undefined;
  return {
    speaker,
    execution,
    text: dialect === 'current' ? said : fromInert(said),
    calls: [],
    transfer,
    end,
  };
}

/**
 * @param {TeamContext} context
 * @param {Heard} heard
 * @param {Sealed<TeamContext> | null | undefined} packed What the member gave back. A foreign one has no state.
 * @returns {TeamContext}
 */
export function contextAfter(context, { speaker, execution }, packed) {
  const { state } = packed ? unseal(packed) : context;
  return { ...context, state, turns: context.turns + 1, speaker, execution };
}

/**
 * @param {Heard[]} heard
 * @returns {{ [member: string]: string }}
 */
export function answersOf(heard) {
  return Object.fromEntries(heard.map(({ speaker, text }) => [speaker, text]));
}
