// Copies the server's Java maps and lists to plain values, tagging integers that a float would round.
const admit = (value) => {
  if (value === null || value === undefined) return null;
  if (typeof value === 'boolean') return value;
  if (typeof value === 'string') return value.replace(/\p{Surrogate}/gu, '\ufffd');
  if (Array.isArray(value)) return Array.from(value, admit);
  if (typeof value === 'object' && value[Symbol.iterator]) {
    return Object.fromEntries(Array.from(value, ([key, item]) => [admit(String(key)), admit(item)]));
  }
  const digits = String(value);
  if (Number.isNaN(Number(digits))) return digits;
  return /^-?\d+$/.test(digits) && !Number.isSafeInteger(Number(digits)) ? { [NUMBER_TAG]: digits } : Number(digits);
};
const isYes = (value) => String(value).trim().toLowerCase() === 'true';
const isTooDeep = (value, levels) =>
  value !== null && typeof value === 'object' && Object.values(value).some((item) => levels === 0 || isTooDeep(item, levels - 1));
