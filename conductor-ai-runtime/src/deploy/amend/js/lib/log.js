// The results of this run's calls, from the sealed parts of its log.
const resultsIn = (log) => Array.from(log).flatMap((part) => JSON.parse(part)).filter((message) => message.role === 'tool' && !message.seeded);
