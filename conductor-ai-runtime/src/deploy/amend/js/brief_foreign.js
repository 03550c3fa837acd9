const { text, session, media } = JSON.parse($.record);
return { prompt: toInert(text), session: toInert(session ?? ''), media: media.map(toInert) };
