/** @import { End } from '../records.js' */

/** A mistake in what a model wrote, which it or the caller is told of. Any other error fails the step. */
export class Problem extends Error {}

/**
 * @template T
 * @param {() => T} attempt
 * @param {(message: string) => T} otherwise
 * @returns {T}
 */
export function orOnProblem(attempt, otherwise) {
  try {
    return attempt();
  } catch (error) {
    if (error instanceof Problem) return otherwise(error.message);
    throw error;
  }
}

/**
 * For a model, which can do nothing with a remedy.
 * @param {string} name
 * @returns {string}
 */
export function missingCredential(name) {
  return `The tool is unavailable: the credential \`${name}\` is missing.`;
}

/**
 * @param {string} reason
 * @returns {End}
 */
export function failed(reason) {
  return { kind: 'failed', reason };
}
