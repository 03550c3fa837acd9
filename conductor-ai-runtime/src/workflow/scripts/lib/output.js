/** @import { Context, TurnRecord } from '../records.js' */
import { expose } from './expose.js';
import { toInert } from './inert.js';
import { FIRST_FORMAT, PACKED } from './protocol.js';
import { seal } from './sealed.js';

/**
 * @typedef {object} Output
 * @property {string} text
 * @property {unknown} state
 * @property {{ is_transfer: boolean, transfer_to?: string, transfer_message?: string }} [transfer]
 */

/**
 * What a run gives its caller. A workflow's output is no task's input, so its text needs no guard.
 * @param {TurnRecord} record
 * @param {Context} context
 * @param {{ speaker: string, execution: string }} run
 * @returns {Output}
 */
export function outputOf({ text, transfer }, { session, state, team }, run) {
  if (!team) return { text, state: expose(state, String) };
  const packed = { ...run, session, state, media: team.media, turns: team.turns + 1 };
  return {
    text: team.format === FIRST_FORMAT ? toInert(text) : text,
    state: { [PACKED]: seal(packed) },
    transfer: {
      is_transfer: Boolean(transfer),
      transfer_to: transfer?.to,
      transfer_message: transfer?.message,
    },
  };
}
