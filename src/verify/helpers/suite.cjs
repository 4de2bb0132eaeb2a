// Preloaded into every Node.js process of a suite, so that its runner writes a report beside this
// file, whatever script starts it. It is also the reporter for node:test.

const { appendFileSync, realpathSync } = require('node:fs');
const { join } = require('node:path');
const { inspect } = require('node:util');
const { isMainThread } = require('node:worker_threads');

const report = join(__dirname, `report-${process.pid}`);

/** @type {[RegExp, string[]][]} each runner's program, and the options that make it report */
const RUNNERS = [
  [/\/jest(-cli)?\/bin\/jest\.js$/, ['--json', `--outputFile=${report}`]],
  [/\/vitest\/vitest\.mjs$/, ['--run', '--reporter=default', '--reporter=json', `--outputFile.json=${report}`]],
  [/\/mocha\/bin\/_?mocha(\.js)?$/, ['--reporter', 'xunit', '--reporter-option', `output=${report}`]],
  [/\/ava\/(entrypoints\/)?cli\.m?js$/, ['--tap']],
];

/** @type {(line: object) => void} */
const note = (line) => appendFileSync(`${report}-lines`, `${JSON.stringify(line)}\n`);

function program() {
  try {
    return realpathSync(process.argv[1]).replaceAll('\\', '/');
  } catch {
    return '';
  }
}

if (isMainThread) {
  if (process.env.npm_lifecycle_event === 'test' && process.env.npm_package_json) {
    note({ package: join(process.env.npm_package_json, '..') });
  }
  const path = program();
  const runner = RUNNERS.find(([pattern]) => pattern.test(path));
  if (runner) {
    const end = process.argv.indexOf('--');
    process.argv.splice(end < 0 ? process.argv.length : end, 0, ...runner[1]);
    // A runner that the tests themselves start has no say in their result.
    delete process.env.NODE_OPTIONS;
  }
}

/**
 * @param {AsyncIterable<{type: string, data: any}>} events
 * @returns {AsyncGenerator<string>}
 */
module.exports = async function* reporter(events) {
  /** @type {string[]} */
  const names = [];
  for await (const { type, data } of events) {
    if (type === 'test:stdout' || type === 'test:stderr') yield data.message;
    if (type === 'test:start') names.splice(data.nesting, Infinity, data.name);
    if (type !== 'test:pass' && type !== 'test:fail') continue;
    const { error, type: kind } = data.details;
    const isOwnFault = error && error.failureType !== 'subtestsFailed';
    if (kind === 'suite' && !isOwnFault) continue;
    const isSkipped = data.skip !== undefined || data.todo !== undefined;
    const cause = error?.cause ?? error;
    note({
      name: [data.file, ...names.slice(0, data.nesting), data.name].join(' > '),
      status: isSkipped ? 'skipped' : error ? 'failed' : 'passed',
      // A file that crashed has said why on its own streams.
      output: isOwnFault && error.exitCode === undefined ? (cause.stack ?? inspect(cause)) : '',
    });
  }
  note({ ended: true });
};
