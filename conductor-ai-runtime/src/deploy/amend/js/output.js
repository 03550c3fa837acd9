return { output: outputOf(JSON.parse($.record), JSON.parse($.context)) };
