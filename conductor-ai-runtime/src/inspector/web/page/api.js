// What the program sends, and asking for it. Every path is relative, so it carries the token.

/**
 * @typedef {{ place: string, domain: string?, is_read_only: boolean, statuses: string[], outcomes: string[] }} Settings
 * @typedef {{ input: number, output: number, cached: number, reasoning: number }} Usage
 * @typedef {{ execution_id: string, agent: string, agent_version: number, domain: string?, session_id: string?,
 *   conversation: string?, status: string, outcome: string?, started: string, ended: string? }} Listed
 * @typedef {{ id: number, parent: number?, kind: string, name: string, detail: string, stage: string,
 *   began_ms: number, ended_ms: number?, bar: [number, number?], failed_attempts: number, usage: Usage }} Step
 * @typedef {{ url: string, media_type: string?, is_image: boolean }} StoredFile
 * @typedef {{ step: number, time_ms: number, role: string, title: string, text: string, files?: StoredFile[],
 *   took_ms?: number, usage?: Usage }} Note
 * @typedef {{ id: string, name: string, arguments: string, reason: string? }} Call
 * @typedef {{ execution_id: string, id: string, agent: string, kind: string, wish: string, text: string,
 *   calls: Call[], choices: string[] }} Wait
 * @typedef {Listed & { answer: string?, reason: string?, can_retry: boolean, usage_by_model: Record<string, Usage>,
 *   steps: Step[], notes: Note[] }} Run
 * @typedef {Record<string, { text: string, reasoning: string }>} Live
 * @typedef {{ time: number, place: number, room: number? }} Axis
 * @typedef {{ run: Run, is_whole: boolean, live: Live, axis: Axis, requests: Wait[], state: string }} Update
 */

const PAUSE_MS = 2000;

/** @param {string} path @param {RequestInit} options */
async function request(path, options) {
  const response = await fetch(`api/${path}`, options).catch(() => {
    throw new Error('The program does not answer. Is `conductor-ai ui` still running?');
  });
  if (!response.ok) throw new Error(await response.text());
  return response;
}

/** @param {string} path @param {AbortSignal} [signal] */
export async function get(path, signal) {
  return (await request(path, { signal })).json();
}

/** @param {string} run @param {object} action */
export async function act(run, action) {
  const headers = { 'content-type': 'application/json' };
  await request(`runs/${encodeURIComponent(run)}`, { method: 'POST', headers, body: JSON.stringify(action) });
}

/** Hands over each update, until the stream breaks. @param {string} run @param {AbortSignal} signal @param {(update: Update) => void} take */
export async function watch(run, signal, take) {
  const { body } = await request(`runs/${encodeURIComponent(run)}`, { signal });
  const reader = body?.pipeThrough(new TextDecoderStream()).getReader();
  const next = () => reader?.read().catch(() => undefined);
  let line = '';
  for (let read = await next(); read?.value !== undefined; read = await next()) {
    const [rest = '', ...others] = read.value.split('\n');
    line += rest;
    for (const other of others) {
      take(JSON.parse(line));
      line = other;
    }
  }
}

/**
 * Does the `work` again and again until the `signal`, and says how each try went. It rests while the tab is hidden,
 * since a browser has only six connections for all its tabs.
 * @param {AbortSignal} signal
 * @param {(signal: AbortSignal) => Promise<void>} work
 * @param {(error: unknown) => void} fail
 */
export async function repeat(signal, work, fail, pause = PAUSE_MS) {
  while (!signal.aborted) {
    const turn = new AbortController();
    const over = AbortSignal.any([signal, turn.signal]);
    document.addEventListener('visibilitychange', () => turn.abort(), { signal: over });
    if (!document.hidden) await work(over).catch((error) => over.aborted || fail(error));
    await new Promise((resolve) => {
      over.addEventListener('abort', resolve);
      setTimeout(resolve, over.aborted ? 0 : pause);
    });
    turn.abort();
  }
}
