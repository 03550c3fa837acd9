// For agents of format 1 and of other SDKs, whose steps would fill in what their text names. A word
// joiner stands between each dollar sign and brace, so the server finds nothing however often it looks.

/**
 * @param {string} text
 * @returns {string}
 */
export function toInert(text) {
  return text.replace(/[$](\u2060*)[{]/g, (_, joiners) => `$\u2060${joiners}{`);
}

/**
 * @param {string} text
 * @returns {string}
 */
export function fromInert(text) {
  return text.replace(/[$]\u2060(\u2060*)[{]/g, (_, joiners) => `$${joiners}{`);
}
