// uses: sealed admit
const input = admit($.input);
const { [config.extras]: extras, ...state } = isRecord(input.context) ? input.context : {};
const { history = [] } = extras ? JSON.parse(extras) : {};
return seal({
  text: asText(input.prompt ?? ''),
  calls: [],
  media: input.media ?? [],
  instructions: config.instructions,
  history,
  session: input.session_id || null,
  state,
});
