// Draws a chat. All text from the model, a tool or the customer goes in as text nodes.

/**
 * A part of a message, or a chunk of its stream.
 * @typedef {object} Part
 * @property {string} type
 * @property {string} [id]
 * @property {string} [text]
 * @property {string} [delta]
 * @property {string} [url]
 * @property {string} [mediaType]
 * @property {string} [toolCallId]
 * @property {string} [toolName]
 * @property {string} [state]
 * @property {unknown} [input]
 * @property {string} [errorText]
 * @property {string} [approvalId]
 * @property {{ text: string }} [data]
 * @property {{ conductor: { discarded?: boolean } }} [providerMetadata]
 * @property {{ outcome: string }} [messageMetadata]
 */
/** @typedef {{ id: string, role: string, parts: Part[], metadata?: { outcome: string } }} Message */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {HTMLElement} parent
 * @param {Tag} tag
 * @param {string} className
 * @param {string} [text]
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function add(parent, tag, className, text = '') {
  return parent.appendChild(Object.assign(document.createElement(tag), { className, textContent: text }));
}

/** A customer's message, and what comes of it. */
export class Turn {
  /** @type {Map<string, HTMLElement>} By the id of a text or a call. */
  #shown = new Map();

  /**
   * @param {HTMLElement} main
   * @param {Message} message
   * @param {() => void} edit
   * @param {(decisions: Part[]) => void} decide
   */
  constructor(main, message, edit, decide) {
    this.message = message;
    this.decide = decide;
    this.section = add(main, 'section', '');
    for (const { type, url = '', mediaType = '', text } of message.parts) {
      if (type === 'text') add(this.section, 'p', 'prompt', text);
      else if (!mediaType.startsWith('image/')) add(this.section, 'p', 'file', 'A document');
      else Object.assign(add(this.section, 'img', 'file'), { src: url, alt: 'Your photo' });
    }
    add(this.section, 'button', 'edit', 'Edit').onclick = edit;
    this.answer = add(this.section, 'div', 'answer');
  }

  /** Before its stream is told from the beginning. */
  clear() {
    this.answer.replaceChildren();
    this.#shown.clear();
  }

  /** @param {Message} answer One that has ended. */
  showStored({ parts, metadata }) {
    for (const part of parts) {
      if (part.type === 'text') add(this.answer, 'p', 'reply', part.text);
      if (!part.toolCallId) continue;
      this.show({ ...part, type: 'tool-input-available', toolName: part.type.replace('tool-', '') });
      this.show({ ...part, type: `tool-${part.state}` });
    }
    if (metadata) this.show({ type: 'message-metadata', messageMetadata: metadata });
    this.section.classList.add('ended');
  }

  /** @param {Part} chunk */
  show({ type, id = '', toolCallId = id, ...chunk }) {
    const own = this.#shown.get(toolCallId);
    switch (type) {
      case 'text-start':
        return this.#shown.set(id, add(this.answer, 'p', 'reply'));
      case 'text-delta':
        return own?.append(chunk.delta ?? '');
      case 'text-end':
        return chunk.providerMetadata?.conductor.discarded && own?.remove();
      case 'tool-input-available':
        return this.#shown.set(
          toolCallId,
          add(this.answer, 'p', 'call', `${chunk.toolName} ${JSON.stringify(chunk.input)}`),
        );
      case 'tool-approval-request':
        return this.#ask(chunk.approvalId ?? '', own?.textContent ?? '');
      case 'data-progress':
        return own && add(own, 'span', 'progress', chunk.data?.text);
      case 'tool-output-available':
        return own && add(own, 'span', 'result', 'Done.');
      case 'tool-output-denied':
        return own && add(own, 'span', 'result', 'Declined.');
      case 'tool-output-error':
        return own && add(own, 'span', 'result', chunk.errorText);
      case 'message-metadata':
        return add(this.answer, 'p', 'problem', `No answer: ${chunk.messageMetadata?.outcome.replace('_', ' ')}.`);
    }
  }

  /**
   * @param {string} id
   * @param {string} call
   */
  #ask(id, call) {
    const form = this.answer.querySelector('form') ?? add(this.answer, 'form', 'approval');
    const label = add(form, 'label', '');
    Object.assign(add(label, 'input', ''), { type: 'checkbox', name: id });
    label.append(` Approve ${call}`);
    form.append(form.querySelector('button') ?? add(form, 'button', '', 'Decide'));
    form.onsubmit = (event) => {
      event.preventDefault();
      const decision = (/** @type {HTMLInputElement} */ { name, checked }) => ({
        type: 'tool',
        state: 'approval-responded',
        approval: { id: name, approved: checked, reason: 'The shop declines.' },
      });
      this.decide(Array.from(form.querySelectorAll('input'), decision));
    };
  }
}
