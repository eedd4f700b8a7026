// Shows one page of the ranking, or one sheet, as the address says. Users' text is set as text, never as HTML.
const PAGE_SIZE = 20;
const data = JSON.parse(document.getElementById("ranking-data").textContent);
const element = (id) => document.getElementById(id);
const say = (message) => (element("message").textContent = message);
const rows = data.rows.map((cells) => Object.fromEntries(data.columns.map((name, at) => [name, cells[at]])));
const decisions = new Decisions(rows, say);
const SELECTS = {
  verdict: (row, wanted) => row.verdict === wanted,
  novelty: (row, wanted) => Boolean({ known: row.known_as, new: !row.known_as, changed: row.change }[wanted]),
  decided: (row, wanted) => (row.decision || "none") === wanted,
};
const seen = new Set();
let [matching, current] = [[], null];

const address = () => new URLSearchParams(location.hash.includes("=") ? location.hash.slice(1) : "");

function addressWith(changes) {
  const wanted = address();
  for (const [name, value] of Object.entries(changes)) value ? wanted.set(name, value) : wanted.delete(name);
  return `#${wanted}`;
}

function go(changes, replaces = false) {
  history[replaces ? "replaceState" : "pushState"](null, "", addressWith(changes));
  draw();
}

function add(parent, tag, text, properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(tag), { textContent: text ?? "" }, properties));
}

function select(wanted) {
  for (const row of rows) ({ decision: row.decision, note: row.note } = decisions.of(row));
  const { conditions, problems } = parseFilter(wanted.get("filter") ?? "", [...data.columns, "decision", "note"]);
  for (const [name, holds] of Object.entries(SELECTS)) {
    element(name).value = wanted.get(name) ?? "";
    if (wanted.get(name)) conditions.push((row) => holds(row, wanted.get(name)));
  }
  if (element("filter").value !== (wanted.get("filter") ?? "")) element("filter").value = wanted.get("filter") ?? "";
  element("filter-problem").textContent = problems.join(" ");
  const [, minus, name] = (wanted.get("sort") ?? "rank").match(/^(-?)(.*)$/s);
  const isBlank = (row) => (row[name] ?? "") === "";
  const order = (a, b) => (typeof a === "number" ? a - b : String(a).localeCompare(b, "en", { numeric: true }));
  const sorted = rows.toSorted((a, b) => isBlank(a) - isBlank(b) || (minus ? -1 : 1) * order(a[name], b[name]) || 0);
  return [sorted, sorted.filter((row) => conditions.every((holds) => holds(row)))];
}

function draw() {
  const wanted = address();
  const [sorted, selected] = select(wanted);
  const row = rows.find((x) => x.event_id === wanted.get("event"));
  if (wanted.get("event") && !row) say(`This report has no event ${wanted.get("event")}.`);
  // A sheet that has been seen keeps its place in the order, even once its decision has taken it out of the filter.
  const inFilter = new Set(selected);
  row ? seen.add(row) : seen.clear();
  matching = sorted.filter((x) => seen.has(x) || inFilter.has(x));
  if (document.activeElement !== element("vetter")) element("vetter").value = decisions.vetter;
  document.body.classList.toggle("vetting", Boolean(row));
  element("count").textContent = `${rows.filter((x) => x.decision).length} of ${rows.length} decided`;
  if (row) drawSheet(row, inFilter.has(row));
  else drawRanking(wanted);
  current = row ?? null;
}

function drawRanking(wanted) {
  const table = element("ranking");
  const page = Math.max(Math.min(Number(wanted.get("page")) || 1, Math.ceil(matching.length / PAGE_SIZE)), 1);
  const [start, stop] = [(page - 1) * PAGE_SIZE, Math.min(page * PAGE_SIZE, matching.length)];
  table.tBodies[0].replaceChildren();
  for (const row of matching.slice(start, stop)) {
    const line = table.tBodies[0].insertRow();
    for (const { name, decimals, is_minor } of data.shown) {
      const [cell, value] = [add(line, "td", "", { className: is_minor ? "minor" : "" }), row[name]];
      if (name === "event_id") add(cell, "a", value, { href: addressWith({ event: value }) });
      else cell.textContent = typeof value === "number" ? value.toFixed(decimals) : (value ?? "");
      if (typeof value !== "number") cell.classList.add("words");
      if (["verdict", "decision"].includes(name)) cell.textContent = plain(value);
    }
  }
  data.shown.forEach(({ name }, at) => {
    const direction = { [name]: "ascending", [`-${name}`]: "descending" }[wanted.get("sort") ?? "rank"];
    table.tHead.rows[0].cells[at].setAttribute("aria-sort", direction ?? "none");
  });
  element("shown").textContent = stop ? `${start + 1} to ${stop} of ${matching.length}` : "none match";
  for (const [id, step, isLast] of [["previous", -1, page === 1], ["next", 1, stop === matching.length]]) {
    Object.assign(element(id), { disabled: isLast, onclick: () => go({ page: page + step }) });
  }
}

function drawSheet(row, isInFilter) {
  const place = `${matching.indexOf(row) + 1} of ${matching.length}`;
  element("place").textContent = isInFilter ? place : `${place}, outside the filter`;
  for (const button of element("choices").children) button.setAttribute("aria-pressed", button.value === row.decision);
  if (element("note").value !== row.note) element("note").value = row.note;
  element("colleagues").replaceChildren();
  for (const { vetter, decision, note } of decisions.others(row)) {
    add(element("colleagues"), "li", `${vetter || "No name"}: ${[plain(decision), note].filter(Boolean).join("; ")}`);
  }
  element("printed-note").textContent = row.note;
  if (row === current) return;
  if (current) say("");
  element("sheet-title").textContent = `${row.star}, event ${row.event_id}`;
  element("links").replaceChildren();
  for (const [name, href] of linksOf(row)) add(element("links"), "a", name, { href, target: "_blank", rel: "noopener" });
  fillSheet(row);
  scrollTo(0, 0);
}

function linksOf(row) {
  const [isPlaced, isListed] = [typeof row.ra_deg === "number", !row.star.startsWith("star")];
  const [exofop, simbad] = ["https://exofop.ipac.caltech.edu/tess", "https://simbad.cds.unistra.fr/simbad"];
  const name = encodeURIComponent(row.star.replace("Gaia", "Gaia DR3"));
  const target = row.star.startsWith("TIC") ? `target.php?id=${row.star_id}` : `gototicid.php?target=${name}`;
  const place = encodeURIComponent(`${row.ra_deg} ${row.dec_deg < 0 ? "" : "+"}${row.dec_deg}`);
  return [
    ["ExoFOP", isListed && `${exofop}/${target}`],
    ["SIMBAD", isPlaced ? `${simbad}/sim-coo?Coord=${place}&Radius=1&Radius.unit=arcmin` : isListed && `${simbad}/sim-id?Ident=${name}`],
  ].filter(([, href]) => href);
}

// A sheet is in the page, or else in a script beside it, which a page on a disk may load where it may not fetch.
function fillSheet(row, hasTried = false) {
  const inPage = element(`sheet-${row.rank}`);
  const sheet = inPage ? JSON.parse(inPage.textContent) : window.exobeamSheets?.[row.event_id];
  const file = data.files[row.rank];
  let absent = file ? `Its sheet is in ${decodeURIComponent(file)}, which is not beside this page.` : data.why_no_sheet;
  if (!sheet && file && !hasTried) {
    const again = () => row === current && fillSheet(row, true);
    add(document.head, "script", "", { onload: again, onerror: again, src: file });
    absent = "Loading.";
  }
  for (const id of ["facts", "failures"]) element(id).replaceChildren();
  for (const [name, value] of sheet?.facts ?? [["verdict", plain(row.verdict)]]) {
    const fact = add(element("facts"), "div");
    add(fact, "dt", name);
    add(fact, "dd", value);
  }
  for (const [reason, meaning] of sheet?.failures ?? []) add(element("failures"), "li", ` ${meaning}`).prepend(add(element("failures"), "b", `${reason}.`));
  // The panels are exobeam's own SVG, in which any text has been escaped.
  element("panels").innerHTML = sheet?.picture ?? "";
  if (!sheet?.picture) add(element("panels"), "p", `No sheet: ${sheet?.error || row.problem || absent}`, { className: "notice" });
}

function step(by) {
  const row = matching[matching.indexOf(current) + by];
  if (row) go({ event: row.event_id }, true);
  else draw();
}

function decide(decision) {
  decisions.set(current, { decision });
  step(decision ? 1 : 0);
}

const toRanking = () => go({ event: "", page: matching.indexOf(current) >= PAGE_SIZE && Math.floor(matching.indexOf(current) / PAGE_SIZE) + 1 });
const ACTIONS = {
  ...Object.fromEntries(Object.entries(DECISION_KEYS).map(([key, decision]) => [key, () => decide(decision)])),
  ...{ arrowright: () => step(1), j: () => step(1), arrowleft: () => step(-1), k: () => step(-1) },
  ...{ x: () => decide(""), n: () => element("note").focus(), escape: toRanking },
};

document.onkeydown = (event) => {
  if (event.target.matches("input, select")) {
    if (["Enter", "Escape"].includes(event.key)) event.target.blur();
    return;
  }
  const key = event.key.toLowerCase();
  const action = current ? ACTIONS[key] : key === "v" && element("start").onclick;
  // A key that is held down must not decide on sheets that nobody has seen.
  if (!action || event.ctrlKey || event.metaKey || event.altKey || (event.repeat && key in DECISION_KEYS)) return;
  event.preventDefault();
  action();
};
for (const [key, value] of Object.entries(DECISION_KEYS)) {
  // With the focus, Enter or Space would decide on the next sheet too.
  const onclick = ({ target }) => (target.blur(), ACTIONS[key]());
  add(element("choices"), "button", `${plain(value)} (${key})`, { value, onclick });
}
for (const { name, heading, is_minor } of data.shown) {
  const sort = () => go({ sort: (address().get("sort") ?? "rank") === name ? `-${name}` : name, page: "" });
  const cell = add(element("ranking").tHead.rows[0], "th", "", { className: is_minor ? "minor" : "" });
  add(cell, "button", heading, { onclick: sort, title: name });
}
for (const name of Object.keys(SELECTS)) element(name).onchange = () => go({ [name]: element(name).value, page: "" });
// Each visit to the filter's box is one step in the history, however much is typed.
let isTyping = false;
element("filter").onblur = () => (isTyping = false);
element("filter").oninput = () => {
  go({ filter: element("filter").value, page: "" }, isTyping);
  isTyping = true;
};
element("start").onclick = () => matching.length && go({ event: (matching.find((x) => !x.decision) ?? matching[0]).event_id });
element("back").onclick = toRanking;
element("previous-sheet").onclick = ACTIONS.k;
element("next-sheet").onclick = ACTIONS.j;
element("note").oninput = () => decisions.set(current, { note: element("note").value });
element("vetter").onchange = () => (decisions.rename(element("vetter").value.trim()), draw());
element("save").onclick = () => {
  const href = URL.createObjectURL(new Blob(["\ufeff", decisions.toCsv()], { type: "text/csv" }));
  const name = decisions.vetter.replace(/[^\p{L}\p{N}]+/gu, "-");
  Object.assign(document.createElement("a"), { href, download: `decisions${name && "-"}${name}.csv` }).click();
};
element("load").onchange = async ({ target }) => {
  if (target.files.length) say(decisions.load(await target.files[0].text()));
  target.value = "";
  draw();
};
// Another tab of this page would otherwise overwrite this one's decisions.
addEventListener("storage", () => (decisions.reload(), draw()));
addEventListener("popstate", () => ((isTyping = false), draw()));
draw();
