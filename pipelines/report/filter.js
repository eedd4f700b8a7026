// Turns what is typed into conditions on a row, which is an object of full values by the table's column names.
const SHORT_NAMES = { radius: "radius_earth", period: "period_days", depth: "depth_ppm", duration: "duration_hours" };
const MISSIONS = { tic: "tess", kic: "kepler", epic: "k2" };
const COMPARISONS = {
  "<": (a, b) => a < b,
  "<=": (a, b) => a <= b,
  ">": (a, b) => a > b,
  ">=": (a, b) => a >= b,
  "=": (a, b) => a === b,
  "!=": (a, b) => a !== b,
};
const TYPED_AS = { "\u2212": "-", "\u2264": "<=", "\u2265": ">=" };
const plain = (value) => String(value ?? "").toLowerCase().replaceAll("_", " ");

// Returns the conditions, and a sentence on each term that is not understood.
function parseFilter(typed, columns) {
  const terms =
    typed
      .toLowerCase()
      .replace(/[\u2212\u2264\u2265\u201c\u201d]/g, (sign) => TYPED_AS[sign] ?? '"')
      .replace(/\s*(<=|>=|!=|==?|<|>)\s*/g, "$1")
      .replace(/\b(tic|kic|epic)[\s-]*(?=\d)/g, "$1")
      .replace(/\b(toi|koi)\s+(?=\d)/g, "$1\u00a0")
      .match(/(?:[^ \t"]|"[^"]*")+/g) ?? [];
  const results = terms.map((term) => condition(term.replaceAll('"', "").replace("\u00a0", " "), columns));
  return {
    conditions: results.map((result) => (typeof result === "string" ? () => false : result)),
    problems: results.filter((result) => typeof result === "string"),
  };
}

function condition(term, columns) {
  const [, catalogue, star] = term.match(/^(tic|kic|epic)(\d+)$/) ?? [];
  if (star) return (row) => row.star_id === star.replace(/^0+/, "") && row.mission === MISSIONS[catalogue];
  if (!/[<>=]/.test(term)) {
    const wanted = plain(term).replaceAll("-", " ");
    const textOf = (row) => plain(Object.values(row).filter((cell) => typeof cell === "string").join("\n"));
    return (row) => textOf(row).replaceAll("-", " ").includes(wanted);
  }
  const [, typedName, sign, wanted] = term.replace("==", "=").match(/^([^<>=!]+)(<=|>=|!=|=|<|>)([^<>=]*)$/) ?? [];
  if (!sign) return `"${term}" is not understood: write it as in score>0.9.`;
  const exact = columns.find((x) => x.toLowerCase() === typedName) ?? columns.find((x) => x === SHORT_NAMES[typedName]);
  const starting = columns.filter((column) => column.toLowerCase().startsWith(typedName));
  const name = exact ?? (starting.length === 1 ? starting[0] : null);
  if (!name) {
    const hint = starting.length ? `it could be ${starting.slice(0, 5).join(", ")}` : "there is no such column";
    return `"${typedName}" is not understood: ${hint}.`;
  }
  const [holds, number] = [COMPARISONS[sign], wanted === "" ? NaN : Number(wanted)];
  if (sign.includes("<") || sign.includes(">")) {
    if (Number.isNaN(number)) return `"${term}" is not understood: ${sign} needs a number, such as 2.5.`;
    return (row) => row[name] !== null && row[name] !== "" && holds(Number(row[name]), number);
  }
  // A cell that lists sectors or tests equals each of them.
  const isList = ["segments", "failed_tests"].includes(name);
  const texts = (row) => (isList ? String(row[name] ?? "").split(" ") : [row[name]]).map(plain);
  return (row) => (typeof row[name] === "number" ? holds(row[name], number) : holds(texts(row).includes(plain(wanted)), true));
}
