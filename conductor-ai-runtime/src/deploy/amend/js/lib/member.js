// A member is given one inert text, of which earlier messages become part, and the state packed.
const forMember = ({ text, history, session, state, media }, more = '') => {
  const earlier = history.filter((message) => message.text).map((message) => '[' + message.role + ']: ' + message.text);
  const prompt = earlier.length ? [...earlier, '[user]: ' + text].join('\n\n') : text;
  return { prompt: toInert(prompt + more), context: { [PACKED]: seal({ session, state, media, turns: 0 }) } };
};
const stateOf = (context) => JSON.parse(context[PACKED]).state;
