// The reporter for Vitest. Before version 3, results come only at the end.
import { createRequire } from 'module';

const journal = createRequire(import.meta.url)('./journal.js');
const OUTCOMES = { pass: 'passed', fail: 'failed' };
const errorOf = ({ result }) => result && (result.errors ? result.errors[0] : result.error);

export default class Reporter {
  onTestModuleStart(module) {
    journal.emit('enter', { id: journal.relative(module.moduleId), stage: 'the tests' });
  }

  onTestCaseResult(test) {
    this.onTestModuleStart(test.module); // It shows progress.
  }

  onTestModuleEnd(module) {
    report(module.task);
    journal.emit('leave', { id: journal.relative(module.moduleId) });
  }

  onTestRunEnd(modules) {
    this.onFinished(modules.map((module) => module.task));
  }

  onFinished(files = []) {
    files.forEach(report);
    journal.emit('collected');
  }
}

function report(file) {
  const name = journal.namer();
  const walk = (group, titles, hookError) => {
    for (const task of group.tasks) {
      if (task.tasks) {
        walk(task, [...titles, task.name], errorOf(task) || hookError);
        continue;
      }
      const id = name(file.filepath, [...titles, task.name]);
      const outcome = OUTCOMES[task.result && task.result.state] || (hookError || (task.mode === 'run' && !task.result) ? 'error' : 'skipped');
      journal.emit('found', { id });
      journal.result(id, outcome, errorOf(task) || (outcome === 'error' && hookError));
    }
  };
  walk(file, [], errorOf(file));
  if (errorOf(file) && !file.tasks.length) {
    journal.emit('uncollected', { id: journal.relative(file.filepath), message: journal.describe(errorOf(file)) });
  }
}
