// Listens to Mocha's runner, beside whichever reporter the project has. Every version's runner is
// an EventEmitter that says "start" once the tests are loaded, which is how it is found.
'use strict';
const { EventEmitter } = require('events');
const journal = require('./journal.js');

const GRACE_MILLISECONDS = 3000;
const { setTimeout } = global; // Tests may replace it.
const emit = EventEmitter.prototype.emit;

journal.begin();
EventEmitter.prototype.emit = function (event) {
  if (event === 'start' && this.suite && /Runner$/.test(this.constructor.name)) {
    EventEmitter.prototype.emit = emit;
    journal.claim();
    listen(this);
  }
  return emit.apply(this, arguments);
};

function listen(runner) {
  const name = journal.namer();
  const ids = new WeakMap();
  const unfinished = new Set();
  const idOf = (test) => {
    const original = (test.retriedTest && test.retriedTest()) || test;
    if (!ids.has(original)) ids.set(original, name(test.file || test.parent.file, titles(test)));
    return ids.get(original);
  };
  const finish = (id, outcome, error) => {
    unfinished.delete(id);
    journal.result(id, outcome, error);
    journal.emit('stop', { id });
  };
  let lastError;
  let current;

  (function prune(suite) {
    suite.bail(false);
    suite.tests = suite.tests.filter((test) => journal.wants(idOf(test)));
    for (const test of suite.tests) {
      if (runner._grep.test(test.fullTitle()) !== Boolean(runner._invert)) unfinished.add(idOf(test));
    }
    suite.suites.forEach(prune);
  })(runner.suite);
  unfinished.forEach((id) => journal.emit('found', { id }));
  journal.emit('collected');

  // Before version 7, a retry is a copy that doesn't know its original.
  runner.on('test', (test) => {
    if (test._currentRetry && !test.retriedTest) ids.set(test, current);
    journal.emit('start', { id: (current = idOf(test)) });
  });
  runner.on('pass', (test) => finish(idOf(test), 'passed'));
  runner.on('pending', (test) => finish(idOf(test), 'skipped'));
  runner.on('fail', (test, error) => {
    lastError = error;
    if (test.type === 'test') finish(idOf(test), 'failed', error);
    else if (!unfinished.size || !/"before/.test(test.title)) finish(name(test.file || 'mocha', [test.title]), 'error', error);
    if (test.type === 'hook' && test.parent.eachTest && /"before/.test(test.title)) {
      test.parent.eachTest((each) => unfinished.has(idOf(each)) && finish(idOf(each), 'error', error));
    }
  });
  runner.on('end', () => {
    unfinished.forEach((id) => finish(id, 'error', lastError || 'Never ran'));
    setTimeout(() => process.exit(runner.failures ? 1 : 0), GRACE_MILLISECONDS).unref();
  });
}

function titles(test) {
  if (test.titlePath) return test.titlePath();
  return test ? [...(test.parent ? titles(test.parent) : []), test.title] : [];
}
