// uses: sealed inert
const { text, history, session, state, media } = JSON.parse($.record);
// A team's members are given one text, so earlier messages become part of it.
const earlier = history.filter((message) => message.text).map((message) => '[' + message.role + ']: ' + message.text);
const prompt = earlier.length ? [...earlier, '[user]: ' + text].join('\n\n') : text;
return {
  team: { prompt: toInert(prompt), context: { [PACKED]: seal({ session, state, media, turns: 0 }) } },
  opening: seal([...history.map((message) => ({ ...message, seeded: true })), { role: 'user', text, media }]),
};
