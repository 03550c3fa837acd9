// SWITCH. Seals a run's input, from a caller or from a team.

/** @import { Entry, Foreign, Json, JsonObject, Sealed, StartRecord, TeamContext } from '../records.js' */
import { admit } from '../lib/admit.js';
import { fromInert } from '../lib/inert.js';
import { EXTRAS, FIRST_FORMAT, FORMAT, PACKED } from '../lib/protocol.js';
import { asText, isRecord, seal, unseal } from '../lib/sealed.js';

/**
 * @typedef {object} RunInput
 * @property {Json} [prompt]
 * @property {Json} [context]
 * @property {string | null} [session_id]
 * @property {string[] | null} [media]
 */

/** @typedef {Omit<StartRecord, 'format' | 'calls' | 'instructions'>} Given */

/**
 * @param {string} prompt
 * @param {TeamContext} packed
 * @returns {Given}
 */
function fromTeam(prompt, { format = FIRST_FORMAT, session, state, media, turns }) {
  const text = format === FIRST_FORMAT ? fromInert(prompt) : prompt;
  return { text, history: [], session, state, media, team: { format, media, turns } };
}

/**
 * @param {string} text
 * @param {RunInput} input
 * @param {JsonObject} context
 * @returns {Given}
 */
function fromCaller(text, input, { [EXTRAS]: sealed, ...state }) {
  const extras = /** @type {Sealed<{ history?: Entry[], plan?: Json }> | undefined} */ (sealed);
  const { history = [], plan } = extras ? unseal(extras) : {};
  return { text, history, plan, session: input.session_id || null, state, media: input.media ?? [] };
}

/**
 * @param {{ input: Foreign<RunInput> }} inputs
 * @param {{ instructions: string }} config
 * @returns {Sealed<StartRecord>}
 */
export function run(inputs, { instructions }) {
  const input = admit(inputs.input);
  const prompt = asText(input.prompt ?? '');
  const context = isRecord(input.context) ? input.context : {};
  const packed = /** @type {Sealed<TeamContext> | undefined} */ (context[PACKED]);
  const given = packed ? fromTeam(prompt, unseal(packed)) : fromCaller(prompt, input, context);
  return seal(/** @type {StartRecord} */ ({ format: FORMAT, calls: [], instructions, ...given }));
}
