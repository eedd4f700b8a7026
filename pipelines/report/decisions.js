// Keeps the vetter's decisions in the browser's storage, and saves and loads them as CSV.
const DECISION_KEYS = { p: "planet", b: "binary", o: "off_target", f: "false_alarm", u: "unsure" };
const SIGNAL_COLUMNS = ["event_id", "star_id", "mission", "period_days", "epoch_bjd", "duration_hours"];
const DECISION_COLUMNS = [...SIGNAL_COLUMNS, "decision", "note", "vetter", "date"];
const FORMULA = /^\s*[=+\-@]/;

// Another run may give a signal another id, and its id to another signal. So the ephemeris decides.
function isSameSignal(record, row) {
  const [period, own] = [Number(record.period_days), row.period_days ?? 0];
  const [apart, duration] = [Number(record.epoch_bjd) - row.epoch_bjd, row.duration_hours / 24];
  if (!period || !own) return !period && !own && Math.abs(apart) < duration;
  const orbits = Math.round(apart / own);
  const drift = Math.abs(orbits * (period - own));
  return Math.abs(period / own - 1) < 0.01 && Math.abs(apart - orbits * own) < duration + drift;
}

class Decisions {
  constructor(rows, say) {
    this.say = say;
    this.key = `exobeam decisions ${location.pathname}`;
    this.byStar = Map.groupBy(rows, (row) => `${row.mission} ${row.star_id}`);
    this.reload();
  }

  // Records are kept by event id, or by their own cells if no row here is their signal.
  reload() {
    this.records = new Map();
    this.vetter = "";
    try {
      const stored = JSON.parse(localStorage.getItem(this.key)) ?? { vetter: "", records: [] };
      this.vetter = stored.vetter;
      stored.records.forEach((record) => this.add(record));
    } catch {
      this.say("This browser keeps nothing for this page: save your decisions before you leave it.");
    }
  }

  // Returns whether the record is of an event in this report. Of two on one event, the later counts.
  add(record) {
    const rows = (this.byStar.get(`${record.mission} ${record.star_id}`) ?? []).filter((x) => isSameSignal(record, x));
    const row = rows.find((x) => x.event_id === record.event_id) ?? rows[0];
    const key = row?.event_id ?? SIGNAL_COLUMNS.map((name) => record[name]).join();
    if (!(Date.parse(this.records.get(key)?.date) > Date.parse(record.date))) {
      this.records.set(key, row ? { ...record, ...this.signalOf(row) } : record);
    }
    return Boolean(row);
  }

  signalOf(row) {
    return Object.fromEntries(SIGNAL_COLUMNS.map((name) => [name, row[name] ?? ""]));
  }

  of(row) {
    return this.records.get(row.event_id) ?? { decision: "", note: "" };
  }

  set(row, changes) {
    const date = `${new Date().toISOString().slice(0, 19)}Z`;
    const record = { ...this.of(row), ...this.signalOf(row), ...changes, vetter: this.vetter, date };
    if (record.decision || record.note) this.records.set(row.event_id, record);
    else this.records.delete(row.event_id);
    this.store();
  }

  // The name also goes on the decisions that were made while it was blank or half typed.
  rename(vetter) {
    for (const record of this.records.values()) if (!record.vetter) record.vetter = vetter;
    this.vetter = vetter;
    this.store();
  }

  store() {
    try {
      localStorage.setItem(this.key, JSON.stringify({ vetter: this.vetter, records: [...this.records.values()] }));
    } catch {
      this.say("The browser could not keep that: save your decisions before you leave the page.");
    }
  }

  toCsv() {
    const cell = (value) => {
      const text = typeof value === "string" && FORMULA.test(value) ? `'${value}` : String(value ?? "");
      return /[",;\r\n\t]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
    };
    const lines = [...this.records.values()].map((record) => DECISION_COLUMNS.map((name) => cell(record[name])));
    return [DECISION_COLUMNS, ...lines].map((cells) => `${cells.join()}\n`).join("");
  }

  // Returns a sentence on what was loaded, or on why nothing was.
  load(text) {
    const [header = [], ...lines] = parseCsv(text);
    const names = header.map((name) => name.trim().toLowerCase());
    const missing = DECISION_COLUMNS.slice(0, -3).filter((name) => !names.includes(name));
    if (missing.length) return `Nothing was loaded: the file has no column ${missing[0]}. Is it CSV in UTF-8?`;
    const records = [];
    for (const [index, cells] of lines.entries()) {
      if (!cells.some(Boolean)) continue;
      const record = Object.fromEntries(DECISION_COLUMNS.map((name) => [name, cells[names.indexOf(name)] ?? ""]));
      for (const name of ["event_id", "note", "vetter"]) record[name] = record[name].replace(/^'(?=\s*[=+\-@])/, "");
      for (const name of SIGNAL_COLUMNS.slice(3)) record[name] = record[name].replace(",", ".");
      record.decision = record.decision.trim().toLowerCase().replace(/[ -]/, "_");
      if (record.decision && !Object.values(DECISION_KEYS).includes(record.decision)) {
        return `Nothing was loaded: row ${index + 2} has the unknown decision "${record.decision}".`;
      }
      records.push(record);
    }
    const elsewhere = records.filter((record) => !this.add(record)).length;
    this.store();
    const rest = elsewhere ? ` ${elsewhere} are of events that are not in this report, and will be saved again.` : "";
    return `Loaded ${records.length} decisions.${rest}`;
  }
}

function parseCsv(text) {
  const separator = text.match(/[,;\t]/)?.[0] ?? ",";
  const cell = new RegExp(`(?:"((?:[^"]|"")*)"|([^${separator}\\r\\n]*))(${separator}|\\r\\n?|\\n|$)`, "g");
  const lines = [[]];
  for (const [, quoted, bare, end] of text.matchAll(cell)) {
    lines.at(-1).push(quoted?.replaceAll('""', '"') ?? bare);
    if (end !== separator) lines.push([]);
  }
  return lines;
}
