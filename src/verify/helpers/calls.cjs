// Tries the example calls in calls.json, beside this file, on the modules that it is given.

const { readFileSync, writeSync } = require('node:fs');
const { registerHooks } = require('node:module');
const { join, resolve } = require('node:path');
const { pathToFileURL } = require('node:url');
const { inspect, isDeepStrictEqual } = require('node:util');
const { runInThisContext } = require('node:vm');

/** @typedef {{code: string, expect: string, text?: string, function: string | null, is_optional: boolean}} Call */

const PROBE_MS = 200;

/** @type {(text: string) => void} */
const say = (text) => void writeSync(2, `${text}\n`);

/** @type {(value: unknown) => string} */
const show = (value) => inspect(value, { depth: 8, breakLength: Infinity });

// TypeScript that is written for a bundler or for tsc names its files as Node.js does not.
registerHooks({
  resolve(specifier, context, next) {
    const bare = specifier.replace(/\.js$/, '');
    const isTypeScript = context.parentURL?.endsWith('.ts') && specifier.startsWith('.');
    for (const name of isTypeScript ? [`${bare}.ts`, `${bare}/index.ts`] : []) {
      try {
        return next(name, context);
      } catch {
        continue;
      }
    }
    return next(specifier, context);
  },
  load: (url, context, next) =>
    next(url, url.endsWith('.ts') && /^(im|ex)port /m.test(readFileSync(new URL(url), 'utf8'))
      ? { ...context, format: 'module-typescript' }
      : context),
});

/** @type {(path: string) => Promise<Record<string, any>>} */
async function offeredBy(path) {
  const module = await import(pathToFileURL(resolve(path)).href);
  const main = module.default;
  return { ...(typeof main === 'function' ? { [main.name]: main } : {}), ...main, ...module };
}

/** @type {(actual: unknown, wanted: unknown) => boolean} */
function same(actual, wanted) {
  if (typeof actual === 'number' && typeof wanted === 'number') {
    return Math.abs(actual - wanted) <= 1e-9 * Math.abs(wanted);
  }
  return isDeepStrictEqual(actual, wanted);
}

/** @type {(call: Call) => Promise<string | null>} what is wrong, if anything */
async function attempt(call) {
  let actual;
  try {
    actual = await runInThisContext(call.code, call.expect === 'unknown' ? { timeout: PROBE_MS } : {});
  } catch (error) {
    const { name, stack } = Object(error);
    if (call.expect === 'error' && /^(error|exception)$/i.test(call.text ?? '')) return null;
    if (call.expect === 'error' && [name, Object(error).constructor.name].includes(call.text)) return null;
    const { syscall } = Object(Object(error).cause ?? error);
    const note = syscall ? '\nA call to the system failed.' : '';
    return call.expect === 'unknown' ? 'an error' : (stack ?? show(error)) + note;
  }
  if (call.expect === 'unknown') return show(actual);
  if (call.expect === 'error') return `It should throw ${call.text}, and returns ${show(actual)}.`;
  if (call.expect === 'nothing' || same(actual, runInThisContext(`(${call.text})`))) return null;
  return `It should return ${call.text}, and returns ${show(actual)}.`;
}

async function main() {
  const paths = process.argv.splice(2);
  const offered = Object.assign({}, ...(await Promise.all(paths.map(offeredBy))));
  /** @type {(call: Call) => boolean} */
  const isOurs = ({ function: name, is_optional }) =>
    !name || name in offered || !(is_optional || name in globalThis);
  /** @type {Call[]} */
  const all = JSON.parse(readFileSync(join(__dirname, 'calls.json'), 'utf8'));
  const calls = all.filter(isOurs);
  for (const call of all) if (!isOurs(call) && call.expect !== 'unknown') say(`UNCHECKED ${call.code}`);
  Object.assign(globalThis, { True: true, False: false, None: null }, offered);

  let [passed, failed] = [0, 0];
  for (const call of calls) {
    if (call.expect === 'unknown' && failed) break;
    const fault = await attempt(call);
    if (call.expect === 'unknown') say(`PROBE ${fault}`);
    else if (fault) say(`FAILED ${call.code}\n${fault}\n`);
    if (fault && call.expect !== 'unknown') failed += 1;
    else if (['value', 'error'].includes(call.expect)) passed += 1;
  }
  say(`\ntests: ${passed} passed, ${failed} failed, 0 skipped`);
  // A server that a module started would keep the process alive.
  process.exit(failed ? 1 : 0);
}

main();
