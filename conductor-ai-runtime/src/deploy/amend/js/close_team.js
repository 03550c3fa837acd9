const { session, state: before, team } = JSON.parse($.record);
const finish = (text, state, more) => seal({ text, calls: [], session, state, team, ...more });

if (config.mode === 'sequential' || config.mode === 'parallel') {
  const ran = admit($.members).filter(([, output]) => output?.context);
  const answers = Object.fromEntries(ran.map(([name, output]) => [name, fromInert(output.result)]));
  const [last, { context }] = ran.at(-1);
  if (config.mode === 'sequential') return finish(answers[last], stateOf(context), { answers });

  // As with parallel calls, each member's changes are kept key by key.
  const state = new Map(Object.entries(before));
  for (const after of ran.map(([, output]) => stateOf(output.context))) {
    Object.keys(before).filter((key) => !Object.hasOwn(after, key)).forEach((key) => state.delete(key));
    Object.entries(after).filter(([key, value]) => seal(value) !== seal(before[key] ?? null) || !Object.hasOwn(before, key))
      .forEach(([key, value]) => state.set(key, value));
  }
  return finish(ran.map(([name]) => '[' + name + ']: ' + answers[name]).join('\n\n'), Object.fromEntries(state), { answers });
}

const state = stateOf(admit($.packed));
if (config.mode === 'transcript') return finish(fromInert($.transcript), state);

const { result, finishReason } = admit($.summary);
const wantsMore = $.route ? admit($.route).result !== 'DONE' : admit($.handoff).result.handoff;
if (wantsMore && admit($.termination)?.should_continue !== false) {
  return finish('', state, { end: { kind: 'turn_limit', reason: 'the members had not finished; allow more turns' } });
}
const end = cutOff(finishReason);
return finish(end ? '' : fromInert(replyText(result)), state, { end });
