// SWITCH. Whether a failure of the server's model task may pass.

import { mayPass } from '../lib/failure.js';

/**
 * @param {{ reason: string | null }} inputs
 * @param {{ isRetried: boolean }} config
 * @returns {'passing' | 'lasting'}
 */
export function run({ reason }, { isRetried }) {
  return isRetried && mayPass(String(reason)) ? 'passing' : 'lasting';
}
