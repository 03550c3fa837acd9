// Undoes what the schema and the server did to arguments that no worker of ours will decode.
const restore = (value, guide, path, decoded) => {
  if (guide === 'json' && typeof value === 'string' && !decoded) {
    try {
      return JSON.parse(value);
    } catch {
      return value;
    }
  }
  if (guide === 'text') return asText(value);
  if (guide.items && Array.isArray(value)) return value.map((item) => item === null ? null : restore(item, guide.items, path, decoded));
  if (!guide.fields || !isRecord(value)) return value;
  const { listed, open, keepsNull } = guide.fields;
  const given = new Map(Object.entries(value));
  const others = open ? [...given].filter(([key]) => !listed.some((field) => key === field.offered || key === field.name)) : [];
  return Object.fromEntries(others.concat(listed.flatMap((field) => {
    const item = given.get(given.has(field.offered) ? field.offered : field.name);
    if (item !== null && item !== undefined) return [[field.name, restore(item, field.guide, path + field.offered + '.', decoded)]];
    if (field.needed) throw 'Invalid arguments: `' + path + field.offered + '` is missing.';
    return item === null && keepsNull ? [[field.name, null]] : [];
  })));
};
const restoring = (fill) => (task, tool, args, turn) =>
  fill(task, tool, tool.guide ? restore(args, tool.guide, '', turn.call.decoded) : args, turn);
