// Turns an unsealed value into what a task may be given, with `protect` applied to each string.
const untag = (value, protect) => {
  if (typeof value === 'string') return protect(value);
  if (Array.isArray(value)) return value.map((item) => untag(item, protect));
  if (isRecord(value)) return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, untag(item, protect)]));
  if (!isTagged(value)) return value;
  const digits = value[NUMBER_TAG];
  if (!/^-?\d+$/.test(digits)) return Number(digits);
  // A script can return no integer past 64 bits.
  return BigInt.asIntN(64, BigInt(digits)) === BigInt(digits) ? BigInt(digits) : digits;
};
// The server makes one pass over a task's input for secrets, which removes this marker and no more.
const OPEN = '$' + '{';
const SECRET = OPEN + 'workflow.secrets.';
const guard = (text) => text.split(SECRET).join(OPEN + 'workflow.' + SECRET + 'CONDUCTOR_AI_NOTHING}secrets.');
const expose = (value) => untag(value, guard);
