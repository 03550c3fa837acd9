// Keeps the prompt whole when the server condenses a long conversation.
//
// It keeps the system and user messages that lead, and cuts later ones short. Only then does it fill
// in its prompt variables. So a long prompt that follows a history is sent as such a variable.

/** @import { Entry, ServerMessage } from '../records.js' */
import { SECRET_REFERENCE, guard } from './expose.js';
import { render } from './render.js';

const CONDENSED_LENGTH = 200;

/**
 * @typedef {object} Request The inputs of a model's task that hold the conversation.
 * @property {ServerMessage[]} messages
 * @property {{ [name: string]: string }} [variables]
 * @property {string} [padding] Blank instructions, which the server counts in place of the variables, and does not send.
 */

/**
 * Renders a whole conversation, with each long user message of this run pinned.
 * @param {Entry[]} entries
 * @returns {Request}
 */
export function renderPinned(entries) {
  const leading = entries.findIndex(({ role }) => role !== 'system' && role !== 'user');
  /** @type {{ [name: string]: string }} */
  const variables = {};
  const messages = render(entries, (entry, index) => {
    const text = guard(entry.text);
    const isAtRisk = leading >= 0 && index > leading && text.length > CONDENSED_LENGTH;
    if (!isAtRisk || entry.role !== 'user' || entry.seeded) return text;
    // It is named like a secret, so that the guard keeps any other text from naming it.
    const placeholder = `${SECRET_REFERENCE}CONDUCTOR_AI_PROMPT_${index}}`;
    variables[placeholder.slice(2, -1)] = text;
    return placeholder;
  });
  const length = Object.values(variables).join('').length;
  return length ? { messages, variables, padding: ' '.repeat(length) } : { messages };
}
