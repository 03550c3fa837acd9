const { offered, catalog } = JSON.parse($.record);
const tools = offered.map((tool) => ({ ...tool, type: 'SIMPLE', selfDescribing: true, configParams: { selfDescribing: true } }));
return { tools: expose(tools), catalog: seal(catalog) };
