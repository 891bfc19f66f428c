const all = (selector, root = document) => [...root.querySelectorAll(selector)];

// The source is on the page once, so a step borrows its lines from there.
for (const run of all(".run")) {
  const slider = run.querySelector("input"), excerpt = run.querySelector(".excerpt"), steps = all(".step", run);
  const show = () => {
    steps.forEach((step, index) => { step.hidden = index + 1 != slider.value; });
    const [file, line] = steps[slider.value - 1].querySelector("a").hash.slice(1).split("-");
    excerpt.replaceChildren(...[-2, -1, 0, 1, 2].flatMap(shift => {
      const copy = document.getElementById(`${file}-${Number(line) + shift}`)?.cloneNode(true);
      copy?.removeAttribute("id");
      copy?.setAttribute("class", shift ? "line" : "line current");
      return copy ?? [];
    }));
  };
  for (const button of all("button", run))
    button.onclick = () => { slider.value = Number(slider.value) + Number(button.dataset.move); show(); };
  slider.oninput = show;
  run.querySelector(".controls").hidden = excerpt.hidden = false;
  show();
}

document.addEventListener("toggle", ({target}) => {
  if (!target.dataset.heaps) return;
  target.append(...target.dataset.heaps.split(" ").map(n => document.getElementById("heap" + n).content.cloneNode(true)));
  delete target.dataset.heaps;
}, true);

const filters = document.getElementById("filters");

// Whatever lists results in `data-results` stays while one of them passes.
function filter() {
  const wanted = [...new FormData(filters)].filter(([, value]) => value), rows = all("[data-verdict]");
  const passes = row => wanted.every(([key, value]) =>
    key == "name" ? row.dataset.name.toLowerCase().includes(value.toLowerCase()) : row.dataset[key] == value);
  const kept = new Set(rows.filter(passes).map(row => row.dataset.results));
  for (const item of all("[data-results]"))
    item.hidden = wanted.length > 0 && !item.dataset.results.split(" ").some(number => kept.has(number));
  for (const section of all("section"))
    section.hidden = !!section.querySelector("[data-results]") && !section.querySelector("[data-results]:not([hidden])");
  filters.querySelector("output").value = `${kept.size} of ${rows.length}`;
}

if (filters) {
  filters.hidden = false;
  filters.oninput = filter;
  filters.onsubmit = () => false;
  filter();
}

// A link may lead to what a filter hides.
document.addEventListener("click", event => {
  let target = document.getElementById(event.target.closest("a")?.hash.slice(1));
  if (target?.matches("details")) target.open = true;
  for (; target; target = target.parentElement) target.hidden = false;
});
