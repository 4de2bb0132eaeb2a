// Both a preload and a reporter for node:test. `node --test` counts a file as one passing test even
// if it holds none or exits on import; this counts only the tests that ran.

const { writeSync } = require('node:fs');
const { inspect } = require('node:util');

const counts = { passed: 0, failed: 0, skipped: 0 };

process.exit = (status = 0) => {
  process.exitCode = 1;
  throw new Error(
    `process.exit(${status}) was called during the tests; ` +
      'put code that runs the program under `if (require.main === module)`',
  );
};

process.on('exit', () => {
  const { passed, failed, skipped } = counts;
  writeSync(2, `\ntests: ${passed} passed, ${failed} failed, ${skipped} skipped\n`);
});

/**
 * @param {AsyncIterable<{type: string, data: any}>} events
 * @returns {AsyncGenerator<never>}
 */
// eslint-disable-next-line require-yield -- a reporter must be a generator; this one writes itself
module.exports = async function* report(events) {
  for await (const { type, data } of events) {
    if (type === 'test:diagnostic' && /^(Error|Warning):/.test(data.message)) {
      writeSync(2, `${data.message}\n`);
    }
    if (type !== 'test:pass' && type !== 'test:fail') continue;
    const { error, type: kind } = data.details;
    if (data.skip !== undefined || data.todo !== undefined) {
      counts.skipped += 1;
    } else if (type === 'test:pass') {
      if (kind !== 'suite') counts.passed += 1;
    } else if (error.failureType !== 'subtestsFailed') {
      counts.failed += 1;
      const cause = error.cause ?? error;
      writeSync(2, `FAILED ${data.name}\n${cause.stack ?? inspect(cause)}\n`);
    }
  }
};
