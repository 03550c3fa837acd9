// INLINE. Opens any other leg.

/**
 * @param {{ context: string, choice?: string | null }} inputs
 * @returns {{ context: string, choice?: string | null }}
 */
export function run({ context, choice }) {
  return { context, choice };
}
