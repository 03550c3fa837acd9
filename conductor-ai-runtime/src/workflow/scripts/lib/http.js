// Builds the input of an HTTP task. That task encodes its URL once, so values go in as they are, and
// those that it would misread cannot be sent.

/** @import { HttpOptions, Json, JsonObject } from '../records.js' */
import { expose, guardForFork } from './expose.js';
import { pairs, single } from './pairs.js';
import { Problem } from './problem.js';
import { asText } from './sealed.js';

const MISREAD_IN_PATH = /[/\\?#;{}\p{Cc}]|%(?![\da-f]{2})|^\.{0,2}$/iu;
const MISREAD_IN_KEY = /[&#+={}]/;
const MISREAD_IN_QUERY = /[&#+{}]/;
const TIMEOUT_MILLISECONDS = 30000;

/**
 * @param {string} name
 * @param {Json} value
 * @param {RegExp} misread
 * @returns {string}
 */
function sendable(name, value, misread) {
  const text = asText(value);
  const found = text.match(misread);
  if (!found) return text;
  throw new Problem(
    `Invalid arguments: \`${name}\` cannot be sent in the URL, since it holds ${JSON.stringify(found[0])}.`,
  );
}

/**
 * Takes the arguments that go in the URL out of `left`.
 * @param {HttpOptions} options
 * @param {Map<string, Json>} left
 * @returns {string}
 */
function takeUrl({ url, query, hasBody, names, styles, defaults }, left) {
  const given = new Map(left);
  const [nameOf, styleOf] = [new Map(Object.entries(names ?? {})), new Map(Object.entries(styles ?? {}))];
  const path = decodeURI(url).replace(/\{([^{}]+)\}/g, (_, name) => {
    left.delete(name);
    return sendable(name, single(given.get(name) ?? '', styleOf.get(name)), MISREAD_IN_PATH);
  });
  for (const [name, value] of Object.entries(defaults ?? {})) left.set(name, left.get(name) ?? value);
  const written = [];
  for (const [name, value] of [...left].filter(([name]) => !hasBody || query.includes(name))) {
    left.delete(name);
    for (const [key, item] of pairs(nameOf.get(name) ?? name, value, styleOf.get(name))) {
      written.push(`${sendable(name, key, MISREAD_IN_KEY)}=${sendable(name, item, MISREAD_IN_QUERY)}`);
    }
  }
  return written.length ? `${path}${path.includes('?') ? '&' : '?'}${written.join('&')}` : path;
}

/**
 * The value of a header whose name is `wanted` in any letter case.
 * @template T
 * @param {{ [name: string]: T }} headers
 * @param {string} wanted
 * @returns {T | undefined}
 */
export function header(headers, wanted) {
  return Object.entries(headers).find(([name]) => name.toLowerCase() === wanted)?.[1];
}

/**
 * @param {HttpOptions} options
 * @param {JsonObject} args
 * @returns {{ uri: string, [setting: string]: unknown }}
 */
export function httpRequest(options, args) {
  const { method, headers, hasBody, body } = options;
  const left = new Map(Object.entries(args));
  const uri = takeUrl(options, left);
  const others = Object.entries(headers).filter(([name]) => !/^(accept|content-type)$/i.test(name));
  const content = body ? (left.get(body) ?? null) : Object.fromEntries(left);
  return {
    uri,
    method,
    headers: Object.fromEntries(others),
    accept: header(headers, 'accept')?.split(',') ?? 'application/json',
    contentType: header(headers, 'content-type') ?? 'application/json',
    body: hasBody ? expose(content, guardForFork) : null,
    connectionTimeOut: TIMEOUT_MILLISECONDS,
    readTimeOut: TIMEOUT_MILLISECONDS,
  };
}
