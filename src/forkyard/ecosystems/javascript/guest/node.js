// The reporter for node:test. Results come in the order of definition, each group's after its tests'.
'use strict';
const journal = require('./journal.js');

module.exports = async function* report(source) {
  if (process.env.NODE_TEST_CONTEXT) return; // A test has started a runner of its own.
  const name = journal.namer();
  const titles = [];
  journal.emit('begin', { is_rough: true });
  for await (const { type, data } of source) {
    const isFile = data && data.nesting === 0 && data.file && data.file.endsWith(data.name);
    if (type === 'test:start') {
      titles.splice(data.nesting, Infinity, data.name);
    } else if (type === 'test:pass' || type === 'test:fail') {
      const { error, type: kind } = data.details || {};
      const cause = error && (error.cause || error);
      const isOwnFailure = error && error.failureType !== 'subtestsFailed';
      if (isFile) {
        if (isOwnFailure) journal.emit('uncollected', { id: journal.relative(data.file), message: journal.describe(cause) });
      } else if (kind !== 'suite' || isOwnFailure) {
        const id = name(data.file, [...titles.slice(0, data.nesting), data.name]);
        journal.result(id, outcome(type === 'test:pass', data), cause);
      }
    }
  }
  journal.emit('collected');
  journal.emit('end');
};

function outcome(hasPassed, { skip, todo }) {
  if (todo !== undefined) return hasPassed ? 'skipped' : 'xfailed';
  if (skip !== undefined) return 'skipped';
  return hasPassed ? 'passed' : 'failed';
}
