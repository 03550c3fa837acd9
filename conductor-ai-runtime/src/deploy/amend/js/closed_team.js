const { session, state, team, answers } = JSON.parse($.record);
return { context: seal({ session, state, team }), answers: seal(answers ?? {}) };
