// Stands in for the server: it gives a script Java maps, and passes a step's input for secrets.

/** A map whose entries can also be read as properties, as a Java map's can. */
export function foreign(value) {
  if (Array.isArray(value)) return value.map(foreign);
  if (value === null || typeof value !== 'object') return value;
  const entries = Object.entries(value).map(([key, item]) => [key, foreign(item)]);
  return Object.assign(new Map(entries), Object.fromEntries(entries));
}

/** The text after the server's one pass, with `TOKEN` as its only secret. */
export function withSecrets(text) {
  return text.replace(/\$\{workflow\.secrets\.([^}]+)\}/g, (_, name) => (name === 'TOKEN' ? 'leaked' : ''));
}

export const SECRET = '${workflow.secrets.TOKEN}';

/** What a step is told of the one attempt at a call of the server's model. */
export const saidOnce = (output) => ({ attempts: [{ output, turn: 1 }] });
