const record = JSON.parse($.record);
const { session, state, team } = JSON.parse($.context);
const fallback = record.end?.ofPlan ? admit($.fallback) : null;
if (!fallback) return seal({ ...record, session, state, team });
return seal({ text: fromInert(fallback.result), calls: [], session, state: stateOf(fallback.context), team });
