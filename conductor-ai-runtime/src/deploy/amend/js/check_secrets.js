const [missing] = Array.from($.secrets).find(([, value]) => !value) ?? [];
const end = missing && { kind: 'failed', reason: 'the credential `' + missing + "` is missing; add it to the server's secrets" };
return { record: seal({ ...JSON.parse($.record), end }) };
