// Keeps the vetter's decisions in the browser's storage, and saves and loads them as CSV.
const DECISION_KEYS = { p: "planet", b: "binary", o: "off_target", f: "false_alarm", u: "unsure" };
const SIGNAL_COLUMNS = ["event_id", "star_id", "mission", "period_days", "epoch_bjd", "duration_hours"];
const DECISION_COLUMNS = [...SIGNAL_COLUMNS, "decision", "note", "vetter", "date"];
const FORMULA = /^\s*[=+\-@]/;
const isSameName = (one, other) => one.toLowerCase() === other.toLowerCase();

// Another run may give a signal another id, and its id to another signal. So the ephemeris decides.
function isSameSignal(record, row) {
  const periods = [Number(record.period_days), row.period_days ?? 0];
  const [shorter, longer] = [Math.min(...periods), Math.max(...periods)];
  const [apart, duration] = [Number(record.epoch_bjd) - row.epoch_bjd, row.duration_hours / 24];
  if (!shorter) return !longer && Math.abs(apart) < duration;
  // An event that keeps its id may have had its period corrected, to a multiple or a fraction.
  const multiple = record.event_id === row.event_id ? Math.round(longer / shorter) : 1;
  const mismatch = Math.abs(longer / shorter / multiple - 1);
  const offset = Math.abs(apart - Math.round(apart / shorter) * shorter);
  return mismatch < 0.01 && offset < duration + mismatch * Math.abs(apart);
}

class Decisions {
  constructor(rows, say) {
    this.say = say;
    this.key = `exobeam decisions ${location.pathname}`;
    this.byStar = Map.groupBy(rows, (row) => `${row.mission} ${row.star_id}`);
    this.reload();
  }

  // Each event has a record for each vetter. One that is not in this report is kept under its own cells.
  reload() {
    this.events = new Map();
    this.vetter = "";
    try {
      const stored = JSON.parse(localStorage.getItem(this.key)) ?? { vetter: "", records: [] };
      this.vetter = stored.vetter;
      stored.records.forEach((record) => this.add(record));
    } catch {
      this.say("This browser keeps nothing for this page: save your decisions before you leave it.");
    }
  }

  get records() {
    return [...this.events.values()].flat();
  }

  // Returns whether the record is of an event in this report. Of one vetter's two, the later counts.
  add(record) {
    const rows = (this.byStar.get(`${record.mission} ${record.star_id}`) ?? []).filter((x) => isSameSignal(record, x));
    const row = rows.find((x) => x.event_id === record.event_id) ?? rows[0];
    const key = row?.event_id ?? SIGNAL_COLUMNS.map((name) => record[name]).join();
    const known = this.events.get(key) ?? [];
    const earlier = known.find((x) => isSameName(x.vetter, record.vetter));
    if (!(Date.parse(earlier?.date) > Date.parse(record.date))) {
      const signal = row && Object.fromEntries(SIGNAL_COLUMNS.map((name) => [name, row[name] ?? ""]));
      this.events.set(key, [...known.filter((x) => x !== earlier), { ...record, ...signal }]);
    }
    return Boolean(row);
  }

  own(row) {
    return this.events.get(row.event_id)?.find((x) => isSameName(x.vetter, this.vetter));
  }

  others(row) {
    return (this.events.get(row.event_id) ?? []).filter((x) => x !== this.own(row) && (x.decision || x.note));
  }

  // A colleague's decision stands in until the vetter has made one.
  of(row) {
    const decision = this.own(row)?.decision || this.others(row).findLast((x) => x.decision)?.decision;
    return { decision: decision ?? "", note: this.own(row)?.note ?? "" };
  }

  set(row, changes) {
    const date = `${new Date().toISOString().slice(0, 19)}Z`;
    const record = { decision: "", note: "", ...this.own(row), ...changes, vetter: this.vetter, date };
    for (const name of SIGNAL_COLUMNS) record[name] = row[name] ?? "";
    const others = (this.events.get(row.event_id) ?? []).filter((x) => x !== this.own(row));
    // A decision that is taken back after it went into a file stays as a blank one, which overrules that file.
    this.events.set(row.event_id, record.decision || record.note || record.isInFile ? [...others, record] : others);
    this.store();
  }

  // The name also goes on the decisions that have none, and corrects those that are in no file yet.
  rename(vetter) {
    const records = this.records;
    for (const x of records) if (!x.vetter || (x.vetter === this.vetter && !x.isInFile)) x.vetter = vetter;
    [this.vetter, this.events] = [vetter, new Map()];
    records.forEach((record) => this.add(record));
    this.store();
  }

  store() {
    try {
      localStorage.setItem(this.key, JSON.stringify({ vetter: this.vetter, records: this.records }));
    } catch {
      this.say("The browser could not keep that: save your decisions before you leave the page.");
    }
  }

  toCsv() {
    const cell = (value) => {
      const text = typeof value === "string" && FORMULA.test(value) ? `'${value}` : String(value ?? "");
      return /[",;\r\n\t]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
    };
    for (const record of this.records) record.isInFile = true;
    this.store();
    const lines = this.records.map((record) => DECISION_COLUMNS.map((name) => cell(record[name])));
    return [DECISION_COLUMNS, ...lines].map((cells) => `${cells.join()}\n`).join("");
  }

  // Returns a sentence on what was loaded, or on why nothing was.
  load(text) {
    if (text.includes("\ufffd")) return "Nothing was loaded: save the file as CSV in UTF-8.";
    const [header = [], ...lines] = parseCsv(text);
    const names = header.map((name) => name.trim().toLowerCase());
    const missing = DECISION_COLUMNS.slice(0, -3).filter((name) => !names.includes(name));
    if (missing.length) return `Nothing was loaded: the file has no column ${missing[0]}.`;
    const records = [];
    for (const [index, cells] of lines.entries()) {
      if (!cells.some(Boolean)) continue;
      const record = Object.fromEntries(DECISION_COLUMNS.map((name) => [name, cells[names.indexOf(name)] ?? ""]));
      for (const name of ["event_id", "note", "vetter"]) record[name] = record[name].replace(/^'(?=\s*[=+\-@])/, "");
      for (const name of SIGNAL_COLUMNS.slice(3)) record[name] = record[name].replace(",", ".");
      record.decision = record.decision.trim().toLowerCase().replace(/[ -]/, "_");
      record.star_id = record.star_id.trim().replace(/\.0*$/, "");
      const problems = {
        [`the unknown decision "${record.decision}"`]: !["", ...Object.values(DECISION_KEYS)].includes(record.decision),
        [`the date "${record.date}", which is not written as in 2027-02-01T10:30`]: !/^(\d{4}-|$)/.test(record.date),
        [`the epoch ${record.epoch_bjd}, which a spreadsheet has rounded`]: /^\d\.\d{0,6}e/i.test(record.epoch_bjd),
      };
      const problem = Object.keys(problems).find((name) => problems[name]);
      if (problem) return `Nothing was loaded: row ${index + 1} has ${problem}.`;
      records.push({ ...record, isInFile: true });
    }
    const elsewhere = records.filter((record) => !this.add(record)).length;
    // A file of one vetter's, loaded before any name is given, is taken to be one's own.
    if (!this.vetter && new Set(records.map((x) => x.vetter)).size === 1) this.rename(records[0].vetter);
    this.store();
    const rest = elsewhere ? ` ${elsewhere} are of events that are not in this report, and will be saved again.` : "";
    return `Loaded ${records.length} rows.${rest}`;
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
