// The server has parsed a reply that is a JSON object, and made a list of one that has several parts.
const replyText = (result) => [result ?? ''].flat().map(asText).join('\n');
const cutOff = (finishReason) => {
  const reason = {
    LENGTH: 'the reply reached the token limit; raise `max_tokens`',
    MAX_TOKENS: 'the reply reached the token limit; raise `max_tokens`',
    CONTENT_FILTER: "the provider's content filter ended the reply",
  }[String(finishReason).toUpperCase()];
  return reason && { kind: 'cut_off', reason };
};
