// Sealed text is JSON without a dollar sign, so the server finds nothing in it to fill in.
// No script may hold a dollar sign before a brace either: that rules out template literals.
const NUMBER_TAG = 'conductor-ai:number';
const seal = (value) => JSON.stringify(value).replaceAll('$', '\\u0024');
const isObject = (value) => value !== null && typeof value === 'object' && !Array.isArray(value);
const isTagged = (value) =>
  isObject(value) && Object.keys(value).length === 1 && typeof value[NUMBER_TAG] === 'string' &&
  /^-?\d+(\.\d+)?(e[-+]?\d+)?$/i.test(value[NUMBER_TAG]);
const isRecord = (value) => isObject(value) && !isTagged(value);
const asText = (value) =>
  typeof value === 'string' ? value : JSON.stringify(value).replace(/\{"conductor-ai:number":"([-+.\de]+)"\}/gi, '$1');
