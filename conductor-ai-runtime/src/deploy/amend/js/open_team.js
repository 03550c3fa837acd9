const record = JSON.parse($.record);
const { history, text, media } = record;
return {
  team: forMember(record),
  opening: seal([...history.map((message) => ({ ...message, seeded: true })), { role: 'user', text, media }]),
};
