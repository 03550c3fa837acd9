const last = config.names.indexOf(JSON.parse($.packed.get(PACKED)).speaker);
const candidates = last < 0 ? config.names.map((_, index) => index) : config.next[last];
if (config.isRandom) return String(candidates[Math.floor(Math.random() * candidates.length)]);
return String(candidates.find((index) => index > last) ?? candidates[0]);
