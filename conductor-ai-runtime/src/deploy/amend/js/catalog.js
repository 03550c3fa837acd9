const record = JSON.parse($.record);
const offered = [...config.fixed];
const catalog = [];
const fail = (reason) => seal({ ...record, end: { kind: 'failed', reason } });

for (const [index, listing] of admit($.listings).entries()) {
  const source = config.sources[index];
  const tools = listing.tools ?? listing.result ?? [];
  const absent = source.only?.find((name) => !tools.some((tool) => tool.name === name));
  if (absent) return fail('the MCP server `' + source.name + '` has no tool `' + absent + '`; it has ' + tools.map((tool) => tool.name).join(', '));

  for (const tool of tools.filter((tool) => source.only?.includes(tool.name) ?? true)) {
    const name = tool.name.replace(/[^\w-]/g, '_').slice(0, 64);
    if (offered.some((other) => other.name === name)) return fail('two tools are named `' + name + '`; leave one out with `only`');
    const schema = Object.fromEntries(Object.entries(tool.inputSchema ?? {}).filter(([, value]) => value !== null));
    // The server overwrites an argument named `method`.
    const rename = (key) => (key === 'method' ? 'method_' : key);
    const properties = Object.entries(schema.properties ?? {});
    const inputSchema = {
      ...schema,
      type: 'object',
      properties: Object.fromEntries(properties.map(([key, property]) => [rename(key), property])),
      required: (schema.required ?? []).map(rename),
    };
    const fields = properties.map(([key, property]) => ({
      name: key,
      offered: rename(key),
      needed: false,
      guide: [property?.type].flat().includes('string') ? 'text' : 'keep',
    }));
    offered.push({ name, description: tool.description || name, inputSchema });
    catalog.push({ name, source: source.name, original: tool.name, guide: { fields: { listed: fields, open: true, keepsNull: true } } });
  }
}
return seal({ ...record, offered, catalog });
