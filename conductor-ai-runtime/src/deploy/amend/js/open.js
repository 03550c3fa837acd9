const { instructions, history, text, media, session, state, team } = JSON.parse($.record);
const opening = [
  ...(instructions ? [{ role: 'system', text: instructions, private: true }] : []),
  ...history.map((message) => ({ ...message, seeded: true })),
  { role: 'user', text, media },
];
const context = seal({ session, state, team, turn: 1, refusals: {}, signals: 0 });
return { context, messages: render(opening), log: config.keepsLog ? [seal(opening)] : [], opening: seal(opening) };
