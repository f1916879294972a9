// What the reporters share. It runs on Node 10. forkyard.results.events is the other side.
// A test's id is FILE::GROUP::TITLE, with the file's path from /testbed.
'use strict';
const { appendFileSync, existsSync, mkdirSync, readFileSync } = require('fs');
const path = require('path');

const folder = path.dirname(__dirname);
const stringify = JSON.stringify; // Tests may replace it.
const planned = path.join(folder, 'plan');
const plan = Object.assign(
  { selected: [], done: [], abandoned: [] },
  existsSync(planned) && JSON.parse(readFileSync(planned, 'utf8')),
);
const done = new Set(plan.done);
const unique = (items) => Array.from(new Set(items));
const fileOf = (id) => id.split('::')[0];
const isUnder = (id, scope) => id === scope || id.startsWith(`${scope}::`) || fileOf(id).startsWith(`${scope}/`);
const SURROGATES = /[\ud800-\udbff][\udc00-\udfff]|([\ud800-\udfff])/g;

function emit(event, fields) {
  const wellFormed = (_, value) =>
    typeof value === 'string' ? value.replace(SURROGATES, (all, lone) => (lone ? '\ufffd' : all)) : value;
  appendFileSync(path.join(folder, 'report'), `${stringify(Object.assign({ event }, fields), wellFormed)}\n`);
}

// Only the outermost runner reports. Any that starts under it is some test's own business.
function claim() {
  const { env } = process;
  delete env.FORKYARD_REPORTS;
  env.PATH = String(env.PATH).replace(`${folder}/shims:`, '');
  env.NODE_OPTIONS = String(env.NODE_OPTIONS || '').replace(`--require=${__dirname}/hook.js`, '');
  const marker = path.join(folder, `runner-${process.pid}`);
  if (!existsSync(marker)) mkdirSync(marker);
}

function begin() {
  emit('begin', { is_rough: true });
  process.on('exit', () => emit('end'));
}

// A function that gives each test its id. The second of one name is "name #2".
function namer() {
  const seen = new Map();
  return (file, titles) => {
    const name = [relative(file), ...titles.filter(Boolean)].join('::').replace(/[\0-\x1f]/g, ' ');
    seen.set(name, (seen.get(name) || 0) + 1);
    return seen.get(name) > 1 ? `${name} #${seen.get(name)}` : name;
  };
}

function relative(file) {
  return path.relative('/testbed', String(file || 'unknown').replace(/^file:\/\//, ''));
}

function describe(error) {
  const text = typeof error === 'string' ? error : error ? `${error.name || 'Error'}: ${error.message}` : '';
  const words = text.replace(/\x1b\[[\d;]*m/g, '').split(/\n\s+at /)[0];
  return words.replace('● Test suite failed to run', '').replace(/\s+/g, ' ').trim().slice(0, 500);
}

function result(id, outcome, error) {
  emit('result', { id, outcome, message: describe(error) });
}

function wants(id) {
  const isSelected = !plan.selected.length || plan.selected.some((scope) => isUnder(id, scope));
  return isSelected && !done.has(id) && !plan.abandoned.some((scope) => isUnder(id, scope));
}

const escape = (text) => text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');

// For runners that select by patterns: the selected files here, and a pattern for titles, if any.
function narrowing() {
  const files = unique(plan.selected.map((id) => path.resolve('/testbed', fileOf(id))));
  const titles = plan.selected.map((id) => id.replace(/ #\d+$/, '').split('::').slice(1));
  const pattern = (parts) => parts.join(' ').split(/ +/).map(escape).join('[\\s\\S]+');
  return {
    files: files.filter((file) => existsSync(file)),
    titles: titles.length && titles.every((parts) => parts.length) ? titles.map(pattern).join('|') : '',
    spent: unique([...plan.done, ...plan.abandoned].map((id) => path.resolve('/testbed', fileOf(id)))),
  };
}

module.exports = { plan, emit, claim, begin, namer, relative, describe, result, wants, escape, narrowing };
