// The reporter for Jest.
'use strict';
const journal = require('./journal.js');

const OUTCOMES = { passed: 'passed', failed: 'failed' };

module.exports = class Reporter {
  onTestStart(file) {
    journal.emit('enter', { id: journal.relative(file.path), stage: 'the tests' });
  }

  onTestCaseResult(file) {
    this.onTestStart(file); // It shows progress. Results come with the file's.
  }

  onTestResult(file, { testResults, testExecError, failureMessage }) {
    const scope = journal.relative(file.path);
    const name = journal.namer();
    for (const test of testResults) {
      const id = name(file.path, [...test.ancestorTitles, test.title]);
      journal.emit('found', { id });
      journal.result(id, OUTCOMES[test.status] || 'skipped', test.failureMessages[0]);
    }
    if (testExecError && testResults.length) {
      journal.result(scope, 'error', testExecError);
    } else if (testExecError) {
      journal.emit('uncollected', { id: scope, message: journal.describe(testExecError.message || failureMessage) });
    }
    journal.emit('leave', { id: scope });
  }

  onRunComplete() {
    journal.emit('collected');
  }

  getLastError() {}
};
