// Between the members of a team, a word joiner stands between each dollar sign and brace. The server
// then finds nothing to fill in, however often it looks. The state travels sealed, under one key.
const PACKED = 'conductor-ai:team';
const toInert = (text) => text.replace(/[$](\u2060*)[{]/g, (_, joiners) => '$\u2060' + joiners + '{');
const fromInert = (text) => text.replace(/[$]\u2060(\u2060*)[{]/g, (_, joiners) => '$' + joiners + '{');
