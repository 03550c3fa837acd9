// INLINE. Does what `weigh` has decided. Without a summary, it only clears the old results.

/** @import { Compacted, Entry, Sealed, TurnContext } from '../records.js' */
import { compacted } from '../lib/compaction.js';
import { seal, unseal } from '../lib/sealed.js';
import { storedAtFirst } from '../lib/stored.js';
import { CHARACTERS_PER_TOKEN, isCompactionDue } from '../lib/tokens.js';

/**
 * @param {{ context: Sealed<TurnContext>, log: Sealed<Entry[]>, from: number | null, summary: Sealed<string> | null }} inputs
 * @param {{ tokens: number }} config
 * @returns {{ context: Sealed<TurnContext>, log: Sealed<Entry[]>, compacted?: Sealed<Compacted> }}
 */
export function run(inputs, { tokens }) {
  const context = unseal(inputs.context);
  if (!isCompactionDue(context)) return { context: inputs.context, log: inputs.log };
  const from = inputs.from ?? 0;
  const summary = (inputs.summary && unseal(inputs.summary)) || undefined;
  const log = from ? seal(compacted(unseal(inputs.log), from, summary)) : inputs.log;
  const before = Math.ceil(Math.max(context.tokens ?? 0, inputs.log.length / CHARACTERS_PER_TOKEN));
  const after = Math.ceil((before * log.length) / inputs.log.length);
  // What could not be shortened is not tried again until it has grown.
  const compactAbove = Math.max(tokens, after + tokens / 8);
  const next = { ...context, stored: storedAtFirst(log), tokens: undefined, compactAbove, isCompacted: true };
  const isShorter = Boolean(summary) || log.length < inputs.log.length;
  return {
    context: seal(next),
    log,
    compacted: isShorter ? seal({ from, summary, before, after }) : undefined,
  };
}
