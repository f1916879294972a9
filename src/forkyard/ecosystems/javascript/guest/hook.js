// Loaded into every Node process. If that is a test runner, this makes it report.
'use strict';
const { realpathSync } = require('fs');

const RUNNERS = [
  [/\/(jest|jest-cli)\/bin\/jest\.js$|\/react-scripts\/scripts\/test\.js$/, jest],
  [/\/vitest\/vitest\.mjs$/, vitest],
  [/\/mocha\/(bin\/_?mocha(\.c?js)?|lib\/cli\/cli\.c?js)$/, () => require('./mocha.js')],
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
  const allowed = files.length ? files.map(journal.escape).join('|') : '';
  const paths = `^${spent.length ? `(?!(${spent.map(journal.escape).join('|')})$)` : ''}(${allowed})`;
  without('--watch', '--watchAll', '--passWithNoTests', '--forceExit');
  process.argv.push('--reporters=default', `--reporters=${__dirname}/jest.js`);
  if (titles) process.argv.push(`--testNamePattern=${titles}`);
  if (files.length || spent.length) process.argv.push('--passWithNoTests', '--forceExit', paths);
  else process.argv.push('--forceExit');
}

function vitest(journal) {
  const { files, titles, spent } = narrowed(journal);
  without('--watch', '-w', '--run', '--passWithNoTests');
  process.argv.push(...files, '--run', '--reporter=default', `--reporter=${__dirname}/vitest.mjs`);
  process.argv.push(...spent.map((file) => `--exclude=${require('path').relative('.', file)}`));
  if (titles) process.argv.push(`--testNamePattern=${titles}`);
  if (files.length || spent.length) process.argv.push('--passWithNoTests');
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
