// The official client. Its argument is JSON: a `command`, or a `url` and a `token`, and `turns` of calls.
// A turn's calls are made at once. It prints the server's name and tools, and what came of each call.

import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js';

const { command, url, token, turns } = JSON.parse(process.argv[2]);
const client = new Client({ name: 'tests', version: '1' });

// A call that `isCancelled` is cancelled at its first note of progress.
async function call({ isCancelled, ...request }) {
  const progress = [];
  const controller = new AbortController();
  const onprogress = ({ message }) => {
    progress.push(message);
    if (isCancelled) controller.abort();
  };
  try {
    return {
      ...(await client.callTool(request, undefined, { onprogress, signal: controller.signal })),
      progress,
    };
  } catch ({ code, message }) {
    return { code, message, progress };
  }
}

const requestInit = { headers: { Authorization: `Bearer ${token}` } };
await client.connect(
  command
    ? new StdioClientTransport({ command })
    : new StreamableHTTPClientTransport(new URL(url), { requestInit }),
);
const { tools } = await client.listTools();
const results = [];
for (const turn of turns) results.push(...(await Promise.all(turn.map(call))));
console.log(JSON.stringify({ name: client.getServerVersion().name, tools, results }));
await client.close();
