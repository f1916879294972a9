// Opens, sorts and filters the table of items, in which each item is a <tbody>.
const section = document.getElementById("items");
const table = section.querySelector("table");
const items = [...table.tBodies];
const search = section.querySelector("input");
const choices = [...section.querySelectorAll("select")];
const words = new Map(
  items.map((item) => [item, `${item.rows[0].textContent} ${item.dataset.words}`.toLowerCase()]),
);

function filter() {
  const wanted = search.value.toLowerCase().split(/\s+/);
  for (const item of items) {
    item.hidden = !(
      wanted.every((word) => words.get(item).includes(word)) &&
      choices.every(({ name, value }) => !value || item.dataset[name].split(" ").includes(value))
    );
  }
  const shown = items.filter((item) => !item.hidden).length;
  section.querySelector("output").value = `${shown} of ${items.length}`;
}

function sort(heading) {
  const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  for (const other of heading.parentNode.cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const { compare } = new Intl.Collator("en", { numeric: true });
  const cells = items.map((item) => item.rows[0].cells[heading.cellIndex]);
  const order = (a, b) =>
    "value" in a.dataset ? a.dataset.value - b.dataset.value : compare(a.textContent, b.textContent);
  table.append(...cells.sort((a, b) => sign * order(a, b)).map((cell) => cell.closest("tbody")));
}

function toggle(item, force) {
  // Until now the details were unparsed text, which keeps a thousand items quick.
  const details = item.querySelector("noscript");
  if (details) details.outerHTML = details.textContent;
  const isOpen = item.classList.toggle("open", force);
  item.querySelector(".opener").setAttribute("aria-expanded", isOpen);
}

function showOnly({ dataset, value }) {
  search.value = "";
  for (const choice of choices) choice.value = choice.name === dataset.filter ? value : "";
  filter();
  section.scrollIntoView();
}

function openLinked() {
  const item = items.find(({ id }) => `#${id}` === location.hash);
  if (item) toggle(item, true);
}

document.addEventListener("click", ({ target }) => {
  if (target.matches("[data-filter]")) showOnly(target);
  else if (target.closest("#items th")) sort(target.closest("th"));
  else if (target.closest(".item")) toggle(target.closest("tbody"));
});
section.addEventListener("input", filter);
addEventListener("hashchange", openLinked);
addEventListener("pageshow", filter);
openLinked();
