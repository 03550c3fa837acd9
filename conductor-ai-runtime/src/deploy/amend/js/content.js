const { text, review } = JSON.parse($.record);
// It is framed here: the server alters a value that an expression joins to other text.
return { content: expose(text), framed: expose('Text:\n' + text), wait: seal({ kind: 'review', guardrail: config.name, reason: review, content: text }) };
