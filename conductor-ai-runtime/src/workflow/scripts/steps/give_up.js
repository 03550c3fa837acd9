// INLINE. Fails the run after a lasting failure of the server's last model. If someone then retries
// the run, this step is what runs again, and it lets the call after it be made.

/**
 * @param {{ status: string | null }} inputs This step's own, from the time before.
 * @returns {boolean}
 */
export function run({ status }) {
  if (String(status).startsWith('FAILED')) return true;
  throw new Error('The model call has failed for good. The reason is at its own step.');
}
