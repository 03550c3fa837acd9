// What both clients' tests need. The agent is that of `tests/tests/server/chat/front_ends.rs`.

export const [url] = process.argv.slice(2);
export const PICTURE = Buffer.from('\x89PNG picture', 'latin1');

/** The headers of a user who has logged in. */
export const as = (user) => ({ 'x-user': user });

export const get = (path, user) => fetch(new URL(path, url), { headers: as(user) });

export const post = (path, user, body = {}) =>
  fetch(new URL(path, url), {
    method: 'POST',
    headers: { ...as(user), 'content-type': 'application/json' },
    body: JSON.stringify(body),
  });

export async function until(condition) {
  while (!condition()) await new Promise((resolve) => setTimeout(resolve, 10));
}
