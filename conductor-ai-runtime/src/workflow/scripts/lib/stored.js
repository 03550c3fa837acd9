// Counts what an execution has stored, and says when the run must go on in another.

/** @import { Entry, Sealed, Stored, TurnContext, TurnRecord } from '../records.js' */
import { MAX_PAYLOAD_BYTES } from './protocol.js';
import { seal } from './sealed.js';
import { MAX_LOOP_BYTES, storedSize } from './size.js';
import { isCompactionDue } from './tokens.js';

/** It must fit into one payload, beside the tools and the state. */
export const MAX_CONVERSATION_BYTES = 2600000;
/** Each decision reads all the requests in an execution, which from here on costs more than a new leg. */
const MAX_REQUESTS_BYTES = 2500000;
const MIN_REQUESTS = 3;
/** What the loop holds of any pass, and what the server adds to the messages of one. */
export const BYTES_PER_PASS = 1000;
const BYTES_AROUND_NEWS = 200;

/**
 * What an execution has stored when its loop begins.
 * @param {Sealed<Entry[]>} log
 * @returns {Stored}
 */
export function storedAtFirst(log) {
  return { loop: 0, requests: 0, conversation: storedSize(log), characters: log.length };
}

/**
 * What the execution has stored once `settle` has written `news`.
 * @param {Stored} stored
 * @param {{ context: string, spent?: number | null }} inputs Those of `settle`.
 * @param {TurnRecord} done
 * @param {Sealed<Entry[]>} news
 * @param {number} copies
 * @returns {{ stored: Stored, bytes: number }} With the bytes of the news and its results.
 */
export function storedAfter(stored, inputs, done, news, copies) {
  const own = storedSize(news);
  const held = done.calls.reduce((sum, call) => sum + (call.bytes ?? 0), 0);
  const ofState = done.changes ? 2 * storedSize(seal(done.changes)) : 0;
  const loop =
    done.room === undefined
      ? stored.loop + (inputs.spent ?? 0) + copies * own + held + ofState + storedSize(inputs.context)
      : MAX_PAYLOAD_BYTES - done.room;
  const bytes = own + held + BYTES_AROUND_NEWS;
  return {
    bytes,
    stored: {
      loop: loop + BYTES_PER_PASS,
      conversation: stored.conversation + bytes,
      characters: stored.characters + news.length + held,
      requests: stored.requests + stored.conversation,
    },
  };
}

/**
 * @param {TurnContext} context After a pass.
 * @param {{ maxPasses: number, requestCopies: number }} config
 * @param {boolean} holdsConversation Whether a step of each turn does.
 * @returns {boolean}
 */
export function needsLeg(context, { maxPasses, requestCopies }, holdsConversation) {
  const { passes, leg, stored } = context;
  const isCostly =
    stored.requests > Math.max(MAX_REQUESTS_BYTES / requestCopies, MIN_REQUESTS * stored.conversation);
  return (
    passes - (leg?.passes ?? 0) >= maxPasses ||
    stored.loop > MAX_LOOP_BYTES ||
    (holdsConversation && isCostly) ||
    isCompactionDue(context)
  );
}
