// SWITCH. Whether a call of the server's has failed for good, so that the next model takes it.

/**
 * @param {{ failure: 'passing' | 'lasting', retried: string | null }} inputs
 *   `retried` is the status of the step that repeats the call after a passing failure.
 * @returns {boolean}
 */
export function run({ failure, retried }) {
  return failure === 'lasting' || retried !== 'COMPLETED';
}
