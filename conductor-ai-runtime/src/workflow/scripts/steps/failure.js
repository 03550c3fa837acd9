// SWITCH. Whether a failure of the server's model task may pass. The reason is all that it tells.

/** `cases.json` has what each of the server's providers writes. */
const STATUS = /(?:status|error|HTTP|Code:) ([45]\d\d)\b|[: [(]([45]\d\d)(?:\]| -| [A-Z])/;
const LASTING = /insufficient_quota|no configuration found/i;

/**
 * @param {{ reason: string | null }} inputs
 * @param {{ isRetried: boolean }} config
 * @returns {'passing' | 'lasting'}
 */
export function run(inputs, { isRetried }) {
  const reason = String(inputs.reason);
  const found = reason.match(STATUS);
  // Without a status, the provider was not reached or did not answer in time.
  const mayPass = !found || /408|429|5(?!01)../.test(found[1] ?? found[2]);
  return isRetried && mayPass && !LASTING.test(reason) ? 'passing' : 'lasting';
}
