// Reads the reason for which the server's model task has failed, which is all that it tells.

/** `cases.json` has what each of the server's providers writes. */
const STATUS = /(?:status|error|HTTP|Code:) ([45]\d\d)\b|[: [(]([45]\d\d)(?:\]| -| [A-Z])/;
const LASTING = /insufficient_quota|no configuration found/i;
const TOO_LONG =
  /context_length_exceeded|context (length|window|size|limit)|(prompt|input) is too long|input token count|reduce the length/i;

/**
 * @param {string} reason
 * @returns {string | undefined}
 */
function statusIn(reason) {
  const found = reason.match(STATUS);
  return found?.[1] ?? found?.[2];
}

/**
 * @param {string} reason
 * @returns {boolean}
 */
export function mayPass(reason) {
  const status = statusIn(reason);
  // Without a status, the provider was not reached or did not answer in time.
  return (!status || /408|429|5(?!01)../.test(status)) && !LASTING.test(reason);
}

/**
 * @param {string} reason
 * @returns {boolean}
 */
export function saysTooLong(reason) {
  return statusIn(reason) === '413' || (!mayPass(reason) && TOO_LONG.test(reason));
}
