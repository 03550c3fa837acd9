// Writes bundle/{step}.js for each file in steps/. With --check, fails if those are out of date.

import { mkdir, readFile, readdir, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { argv } from 'node:process';

import { build } from 'esbuild';

const STEPS = join(import.meta.dirname, 'steps');
const BUNDLE = join(import.meta.dirname, 'bundle');

/**
 * One expression: a function of the step's inputs and its config.
 * @param {string} file
 * @returns {Promise<string>}
 */
async function bundle(file) {
  const { outputFiles } = await build({
    stdin: { contents: `import { run } from './${file}'; result = run(inputs, config);`, resolveDir: STEPS },
    bundle: true,
    format: 'esm',
    target: 'es2022',
    // The server stores a script again with each step, and a run's time grows with those bytes.
    minify: true,
    supported: { 'template-literal': false },
    write: false,
  });
  // The server would expand `${..}` even here. Without template literals it stands only in strings.
  const code = outputFiles[0].text.trim().replaceAll('${', '\\x24{');
  return `((inputs,config,result)=>{${code}return result})\n`;
}

/** @param {Map<string, string>} scripts */
async function write(scripts) {
  await rm(BUNDLE, { recursive: true, force: true });
  await mkdir(BUNDLE);
  for (const [file, code] of scripts) await writeFile(join(BUNDLE, file), code);
}

/** @param {Map<string, string>} scripts */
async function check(scripts) {
  for (const file of new Set([...scripts.keys(), ...(await readdir(BUNDLE))])) {
    const committed = await readFile(join(BUNDLE, file), 'utf8').catch(() => undefined);
    if (committed !== scripts.get(file))
      throw new Error(`bundle/${file} is out of date; run \`npm run bundle\``);
  }
}

/** @type {Map<string, string>} */
const scripts = new Map();
for (const file of await readdir(STEPS)) scripts.set(file, await bundle(file));
await (argv.includes('--check') ? check(scripts) : write(scripts));
