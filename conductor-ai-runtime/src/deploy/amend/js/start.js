const input = admit($.input);
const { [config.extras]: extras, [PACKED]: packed, ...state } = isRecord(input.context) ? input.context : {};
const own = { calls: [], instructions: config.instructions };
const text = asText(input.prompt ?? '');
if (packed) {
  const { session, state, media, turns } = JSON.parse(packed);
  return seal({ ...own, text: fromInert(text), history: [], session, state, media, team: { media, turns } });
}
const { history = [], plan } = extras ? JSON.parse(extras) : {};
return seal({ ...own, text, history, plan, session: input.session_id || null, state, media: input.media ?? [] });
