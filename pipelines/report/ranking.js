// Sorts and filters the data, and draws only one page of it. Cells are set as text, never as HTML.
(() => {
  const { columns, rows, sheets } = JSON.parse(document.getElementById("ranking-data").textContent);
  const PAGE_SIZE = 15;
  const [table, filter, verdict, novelty, shown, previous, next] = [
    "ranking", "filter", "verdict", "novelty", "shown", "previous", "next",
  ].map((id) => document.getElementById(id));
  const cell = (entry, name) => entry.cells[columns.indexOf(name)];
  const NOVELTIES = {
    known: (entry) => cell(entry, "known as"),
    new: (entry) => !cell(entry, "known as"),
    changed: (entry) => cell(entry, "since last run"),
  };
  const entries = rows.map((cells) => ({ cells, text: cells.join("\n").toLowerCase() }));
  let matching = entries;
  let [page, sortedBy, direction] = [0, 0, 1];

  function condition(term) {
    const [, name, sign, limit] = term.match(/^([^<>]+)([<>])=?(.+)$/) ?? [];
    const at = name ? columns.findIndex((column) => column.toLowerCase().startsWith(name)) : -1;
    if (at < 0 || Number.isNaN(Number(limit))) return (entry) => entry.text.includes(term);
    return ({ cells }) =>
      cells[at] !== null && (sign === ">" ? cells[at] >= Number(limit) : cells[at] <= Number(limit));
  }

  function compare(first, second) {
    const [a, b] = [first.cells[sortedBy], second.cells[sortedBy]];
    if (a === null || b === null) return (a === null) - (b === null);
    return direction * (a < b ? -1 : a > b ? 1 : 0);
  }

  function update() {
    const terms = filter.value.toLowerCase().replace(/\s*([<>]=?)\s*/g, "$1").split(/\s+/);
    const conditions = terms.filter(Boolean).map(condition);
    if (verdict.value) conditions.push((entry) => cell(entry, "verdict") === verdict.value);
    if (novelty.value) conditions.push(NOVELTIES[novelty.value]);
    matching = entries.filter((entry) => conditions.every((holds) => holds(entry))).sort(compare);
    const ranks = new Set(matching.map((entry) => entry.cells[0]));
    for (const sheet of document.querySelectorAll("#candidates article")) {
      sheet.hidden = !ranks.has(Number(sheet.id.replace("sheet-", "")));
    }
    draw(0);
  }

  function draw(wanted) {
    page = wanted;
    const [start, stop] = [page * PAGE_SIZE, Math.min((page + 1) * PAGE_SIZE, matching.length)];
    table.tBodies[0].replaceChildren();
    for (const { cells } of matching.slice(start, stop)) {
      const row = table.tBodies[0].insertRow();
      cells.forEach((value, at) => {
        let holder = row.insertCell();
        if (at === 1 && sheets.includes(cells[0])) {
          holder = holder.appendChild(document.createElement("a"));
          holder.href = `#sheet-${cells[0]}`;
        }
        holder.textContent = value ?? "";
      });
    }
    [...table.tHead.rows[0].cells].forEach((heading, at) =>
      heading.setAttribute("aria-sort", at !== sortedBy ? "none" : direction > 0 ? "ascending" : "descending"),
    );
    shown.textContent = stop ? `${start + 1} to ${stop} of ${matching.length}` : "none match";
    [previous.disabled, next.disabled] = [page === 0, stop === matching.length];
  }

  columns.forEach((name, at) => {
    const heading = table.tHead.rows[0].appendChild(document.createElement("th"));
    heading.appendChild(document.createElement("button")).textContent = name;
    heading.onclick = () => {
      [direction, sortedBy] = [at === sortedBy ? -direction : 1, at];
      update();
    };
  });
  filter.oninput = verdict.onchange = novelty.onchange = update;
  previous.onclick = () => draw(page - 1);
  next.onclick = () => draw(page + 1);
  update();
})();
