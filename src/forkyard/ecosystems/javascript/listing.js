// Prints the name, version and locked hash of each package whose manifest is named on stdin.
const fs = require("fs");
const read = (path) => (fs.existsSync(path) ? fs.readFileSync(path, "utf8") : "");
const hashes = {};
const visit = (table) => Object.entries(table || {}).forEach(([key, entry]) => {
  hashes[`${entry.name || key.replace(/.*node_modules\//, "")} ${entry.version}`] = entry.integrity;
  if (typeof entry === "object") visit(entry.dependencies);
});
const lock = JSON.parse((read("npm-shrinkwrap.json") || read("package-lock.json")).trim() || "{}");
visit(lock.packages || lock.dependencies);
for (const block of `${read("yarn.lock")}\n\n${read("pnpm-lock.yaml")}`.split(/\r?\n\r?\n/)) {
  const head = /^ *["']?\/?((?:@[^/]+\/)?[^@/\s"']+)[@/]([^\s:("'_]+).*:\r?$/m.exec(block);
  const version = /^  version:? "?([^\s"]+)/m.exec(block);
  const hash = /(?:integrity:?|checksum:) "?([^\s,}"]+)/.exec(block) || /#(\w{40})"/.exec(block);
  if (head && hash) hashes[`${head[1]} ${version ? version[1] : head[2]}`] = hash[1];
}
for (const path of fs.readFileSync(0, "utf8").split("\n")) try {
  const { name, version } = JSON.parse(read(path));
  if (name && version) console.log(name, version, (hashes[`${name} ${version}`] || "").split(" ").pop());
} catch (unreadable) {}
