// uses: sealed expose
const { text, review } = JSON.parse($.record);
return { content: expose(text), wait: seal({ kind: 'review', guardrail: config.name, reason: review, content: text }) };
