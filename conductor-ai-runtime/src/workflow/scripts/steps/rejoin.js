// SWITCH. Whether the join has ended ahead of its calls. Around a cancel and a retry, it may take a cancelled call for one that has ended.

/**
 * @param {{ statuses: Iterable<string> | null }} inputs
 * @returns {boolean}
 */
export function run({ statuses }) {
  return Array.from(statuses ?? []).some((status) => /^(SCHEDULED|IN_PROGRESS|CANCELED)$/.test(status));
}
