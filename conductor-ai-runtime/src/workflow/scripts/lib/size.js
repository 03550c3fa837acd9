// What text costs on the server, which moves a payload of 3 MB out of its database.

/** A leg ends once its loop holds this much, so that any turn has the rest of a payload. */
export const MAX_LOOP_BYTES = 600000;

/**
 * In UTF-8. The server's JavaScript has no `TextEncoder`.
 * @param {string} text
 * @returns {number}
 */
export function byteLength(text) {
  return unescape(encodeURIComponent(text)).length;
}

/**
 * As the server stores it: in JSON, with two escapes for each character past the basic plane.
 * @param {string} text
 * @returns {number}
 */
export function storedSize(text) {
  const json = JSON.stringify(text);
  const bytes = byteLength(json);
  return bytes === json.length ? bytes : bytes + 8 * json.replace(/[^\ud800-\udbff]+/g, '').length;
}
