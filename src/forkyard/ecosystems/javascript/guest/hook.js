// Loaded into every Node process. If that is a test runner, this makes it report.
'use strict';
const { realpathSync } = require('fs');

const RUNNERS = [
  [/\/(jest|jest-cli)\/bin\/jest\.js$|\/react-scripts\/scripts\/test\.js$/, jest],
  [/\/vitest\/vitest\.mjs$/, vitest],
  [/\/mocha\/(bin\/_?mocha(\.c?js)?|lib\/cli\/cli\.c?js)$/, () => require('./mocha.js')],
  [/\/istanbul\/lib\/cli\.js$|\/\.node-spawn-wrap-[^/]*\/node$/, coverage],
  [/\/ava\/(entrypoints\/)?cli\.m?js$/, ava],
  [/\/tap\/(bin\/run\.js|dist\/esm\/run\.mjs)$/, tap],
];

function without(...options) {
  process.argv = process.argv.filter((word) => !options.includes(word.split('=')[0]));
}

// A runner is spared its start if no selected file exists.
function narrowed(journal) {
  const narrowing = journal.narrowing();
  if (journal.plan.selected.length && !narrowing.files.length) process.exit(0);
  journal.claim();
  journal.begin();
  process.env.CI = process.env.CI || 'true';
  return narrowing;
}

function jest(journal) {
  const { files, titles, spent } = narrowed(journal);
  const anyOf = (paths) => paths.map(journal.escape).join('|');
  const paths = `^${spent.length ? `(?!(${anyOf(spent)})$)` : ''}(${anyOf(files)})`;
  without('--watch', '--watchAll', '--passWithNoTests', '--forceExit', '--bail', '-b');
  process.argv.push('--reporters=default', `--reporters=${__dirname}/jest.js`, '--bail=0');
  if (titles) process.argv.push(`--testNamePattern=${titles}`);
  process.argv.push('--passWithNoTests', '--forceExit');
  if (files.length || spent.length) process.argv.push(paths);
  process.on('exit', (status) => status || journal.emit('collected')); // Without tests, no reporter runs.
}

function vitest(journal) {
  const { files, titles, spent } = narrowed(journal);
  without('--watch', '-w', '--run', '--passWithNoTests');
  process.argv.push(...files, '--run', '--passWithNoTests');
  process.argv.push('--reporter=default', `--reporter=${__dirname}/vitest.mjs`);
  process.argv.push(...spent.map((file) => `--exclude=${require('path').relative('.', file)}`));
  if (titles) process.argv.push(`--testNamePattern=${titles}`);
  process.on('exit', (status) => status || journal.emit('collected'));
}

// Older coverage tools load Mocha into their own process.
function coverage() {
  if (process.argv.some((word) => /(^|\/)_?mocha(\.js)?$/.test(word))) require('./mocha.js');
}

// AVA and tap have no reporters to add, so their TAP is read from the output.
function ava(journal) {
  journal.claim();
  without('--watch', '-w', '--verbose', '-v', '--tap', '-t');
  const title = (id) => id.replace(/ #\d+$/, '').split(' › ').pop().replace(/^!/, '*');
  process.argv.push('--tap', ...journal.plan.selected.map((id) => `--match=${title(id)}`));
}

function tap(journal) {
  journal.claim();
  process.argv.push('--reporter=tap');
}

function mainScript() {
  try {
    return realpathSync(process.argv[1]);
  } catch (notAFile) {
    return '';
  }
}

if (process.env.FORKYARD_REPORTS) {
  const script = mainScript();
  const [, runner] = RUNNERS.find(([pattern]) => pattern.test(script)) || [];
  if (runner) runner(require('./journal.js'));
}
