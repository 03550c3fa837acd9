// Says which side of this step has the messages to send: the hook's are its output, the others its input.
return $.record ? { side: 'output', messages: render(JSON.parse($.record)) } : { side: 'input' };
