import { judgePlan, NO_MEMORY } from "../../src/gate/index.js";

export const policy = (settings = {}) => ({
  mode: "auto",
  exemptColumns: [],
  exemptChecks: [],
  rules: [],
  ...settings,
});

/** As in a configuration: `50` or "10%". */
export const threshold = (given) => ({ value: String(given).replace("%", ""), percent: String(given).endsWith("%") });

/** Changes that no rule has held, unless `more` says so. */
export const tally = (kind, count, more = {}) => ({
  kind,
  count,
  state: "APPROVED",
  risk: "LOW",
  rule: null,
  reasons: [],
  byPerson: false,
  ...more,
});

export const signs = (seen = {}) => ({ cleared: new Set(), longNumbers: new Map(), cutOff: false, ...seen });

/** The verdict on a plan for a destination of `rows` rows. Nothing is remarkable about it but what is given. */
export function judged({ rows = 1_000, ADD = 0, UPDATE = 0, DELETE = 0, gate = {}, ...plan }) {
  return judgePlan(policy(gate), {
    tallies: Object.entries({ ADD, UPDATE, DELETE }).map(([kind, count]) => tally(kind, count)),
    sourceRows: rows + ADD - DELETE,
    destinationRows: rows,
    columns: [],
    approvedColumns: [],
    earlierColumnHolds: [],
    ignoredColumns: [],
    signs: signs(),
    source: {},
    adopting: false,
    respelt: { pairs: 0, of: 0 },
    cascades: [],
    memory: NO_MEMORY,
    now: 0,
    ...plan,
  });
}

/** An update, from `{ column: [before, after, type] }`. */
export const update = (fields, key = "1") => ({
  kind: "UPDATE",
  key,
  fields: Object.entries(fields).map(([column, [before, after, type = "text"]]) => ({ column, type, before, after })),
});
