// SWITCH. Seals a run's input, from a caller or from a team.

/** @import { Entry, Foreign, Json, JsonObject, Origin, Sealed, StartRecord, TeamContext } from '../records.js' */
import { admit } from '../lib/admit.js';
import { fromInert } from '../lib/inert.js';
import { ATTACHMENTS, EXTRAS, FIRST_FORMAT, FORMAT, PACKED } from '../lib/protocol.js';
import { asText, isRecord, seal, unseal } from '../lib/sealed.js';

/**
 * @typedef {object} RunInput
 * @property {Json} [prompt]
 * @property {Json} [context]
 * @property {string | null} [session_id]
 * @property {string[] | null} [media]
 */

/** @typedef {Omit<StartRecord, 'format' | 'calls' | 'instructions' | 'tellsAnswer'> & { timeout?: number, trace?: string, nonce?: string }} Given */

/**
 * @param {string} prompt
 * @param {TeamContext} packed
 * @returns {Given}
 */
function fromTeam(prompt, { format = FIRST_FORMAT, session, state, media, turns, origin }) {
  const text = format === FIRST_FORMAT ? fromInert(prompt) : prompt;
  return { text, history: [], session, state, media, origin, team: { format, media, turns } };
}

/**
 * @param {string} text
 * @param {RunInput} input
 * @param {JsonObject} context
 * @returns {Given}
 */
function fromCaller(text, input, { [EXTRAS]: sealed, ...state }) {
  const extras =
    /** @type {Sealed<{ history?: Entry[], plan?: Json, origin?: Origin, timeout?: number, trace?: string, conversation?: { nonce: string } }> | undefined} */ (
      sealed
    );
  const { history = [], plan, origin, timeout, trace, conversation } = extras ? unseal(extras) : {};
  return {
    text,
    history,
    plan,
    origin,
    timeout,
    trace,
    nonce: conversation?.nonce,
    session: input.session_id || null,
    state,
    media: input.media ?? [],
  };
}

/**
 * @typedef {object} Inputs
 * @property {Foreign<RunInput>} input
 * @property {string} execution
 * @property {string | null} parent
 * @property {Sealed<StartRecord['models']>} [models]
 */

/**
 * @typedef {object} Config
 * @property {string} instructions
 * @property {boolean} mayChangeText Whether one of its hooks or guardrails may.
 * @property {boolean} hasHostedSpeaker
 * @property {number | null} timeout In seconds.
 * @property {string | null} [budget]
 */

/**
 * @param {Inputs} inputs
 * @param {Config} config
 * @returns {Sealed<StartRecord>}
 */
export function run(inputs, { instructions, mayChangeText, hasHostedSpeaker, timeout: usual, budget }) {
  const input = admit(inputs.input, ATTACHMENTS);
  const prompt = asText(input.prompt ?? '');
  const context = isRecord(input.context) ? input.context : {};
  const packed = /** @type {Sealed<TeamContext> | undefined} */ (context[PACKED]);
  const {
    timeout = usual,
    trace,
    nonce,
    ...given
  } = packed ? fromTeam(prompt, unseal(packed)) : fromCaller(prompt, input, context);
  // A parent that names no origin may have guardrails of which we know nothing.
  const origin = given.origin ?? { root: inputs.execution, isHidden: Boolean(inputs.parent), trace, nonce };
  if (budget) origin.budgets = [...(origin.budgets ?? []), { run: inputs.execution, limits: budget }];
  /** @type {StartRecord} */
  const record = {
    format: FORMAT,
    calls: [],
    instructions,
    ...given,
    origin: { ...origin, isHidden: origin.isHidden || mayChangeText },
    deadline: timeout ? Date.now() + timeout * 1000 : undefined,
    tellsAnswer: !origin.isHidden && mayChangeText && hasHostedSpeaker,
    models: inputs.models && unseal(inputs.models),
  };
  return seal(record);
}
