// What a run gives its caller. A workflow's output is no task's input, so its text needs no guard.
const outputOf = ({ text, transfer }, { session, state, team }) => {
  if (!team) return { text, state: untag(state, (text) => text) };
  const packed = { session, state, media: team.media, turns: team.turns + 1, speaker: config.name, execution: $.execution };
  return {
    text: toInert(text),
    state: { [PACKED]: seal(packed) },
    is_transfer: Boolean(transfer),
    transfer_to: transfer?.to ?? '',
    transfer_message: toInert(transfer?.message ?? ''),
  };
};
