// uses: sealed expose
// A workflow's output is no task's input, so its text needs no guard.
return { text: JSON.parse($.record).text, state: untag(JSON.parse($.context).state, (text) => text) };
