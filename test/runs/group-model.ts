// What a group should do, said plainly and slowly. It shares no code with the engine.
// A database is a map from names such as "person 3" to rows.

/** Each column that refers to another row, with that row's table. */
const PARENTS = {
  team: {},
  person: { team: "team", boss: "person" },
  task: { person: "person" },
  note: { task: "task" },
};
export const TABLES = Object.keys(PARENTS);
export const MAX_DELETES = 2;

export const tableOf = (name) => name.split(" ")[0];
const same = (a, b) => JSON.stringify(a) === JSON.stringify(b);
const kindOf = (before, after) => (before ? (after ? "UPDATE" : "DELETE") : "ADD");
export const filtered = (map, test) => new Map([...map].filter(([name, value]) => test(name, value)));

export function parentsOf(name, row) {
  return Object.entries(PARENTS[tableOf(name)]).flatMap(([column, table]) =>
    row?.[column] ? `${table} ${row[column]}` : [],
  );
}

/** The database with these rows put in and taken out, as far as its constraints allow. None refers to an `erased` one. */
export function edited(database, { put, drop }, erased) {
  const rows = filtered(database, (name) => !drop.includes(name));
  for (const [name, given] of put) {
    const row = { ...given };
    const [rival] = filtered(rows, (other, { email }) => other !== name && email && email === row.email);
    if (rival) rows.set(rival[0], { ...rival[1], email: rows.get(name)?.email ?? null });
    rows.set(name, row);
  }
  const isThere = (name) => rows.has(name) && !erased.has(name);
  for (let before; !same(before, [...rows]); ) {
    before = [...rows];
    for (const [name, row] of before) {
      if (row.boss && !isThere(`person ${row.boss}`)) rows.set(name, { ...row, boss: null });
      else if (!parentsOf(name, row).every(isThere)) rows.delete(name);
    }
  }
  return rows;
}

function differences(from, to, tables) {
  return [...new Set([...from.keys(), ...to.keys()])]
    .filter((name) => tables.includes(tableOf(name)) && !same(from.get(name), to.get(name)))
    .map((name) => {
      const [before, after] = [from.get(name), to.get(name)];
      return { name, table: tableOf(name), kind: kindOf(before, after), before, after };
    });
}

const isSameChange = (a, b) => same(a?.before, b.before) && same(a?.after, b.after);
const inState = (changes, ...states) => changes.filter(({ state }) => states.includes(state));

/** `linked` are the tables whose foreign keys the destination has. `rules` are lines such as "task DELETE". */
export function createModel({ linked, rules }) {
  /** The values that one side of a change has, and the other hasn't. */
  function only(change, side, valuesOf) {
    const other = valuesOf(change[side === "after" ? "before" : "after"]);
    return valuesOf(change[side]).flatMap((value, at) => (value && value !== other[at] ? value : []));
  }
  const references = (change, side) =>
    linked.includes(change.table)
      ? only(change, side, (row) =>
          Object.entries(PARENTS[change.table]).map(([column, table]) => row?.[column] && `${table} ${row[column]}`),
        )
      : [];
  // A destination may ignore case.
  const emails = (change, side) => only(change, side, (row) => [row?.email]).map((email) => email.toLowerCase());
  const needs = (a, b) =>
    (b.kind === "ADD" && references(a, "after").includes(b.name)) ||
    (a.kind === "DELETE" && references(b, "before").includes(a.name)) ||
    emails(a, "after").some((email) => emails(b, "before").includes(email));

  /** Those of the others that the seeds lead to, in any number of steps. */
  function reached(seeds, others, leadsTo) {
    const found = new Set(seeds);
    for (const from of found) for (const other of others) if (leadsTo(from, other)) found.add(other);
    return [...found].slice(seeds.length);
  }

  const model = {
    /** For each run, its snapshot and the tables that had a part in it. */
    runs: [],
    /** The tables of the last snapshot. */
    present: [],
    /** The table "note" is gone, and waits for a decision. */
    vanished: false,
    destination: new Map(),
    /** The syncs' changes that aren't delivered, by name. */
    open: new Map(),
    erased: new Set(),
    /** The rows that a restore has written since the last sync. */
    restored: new Set(),
    visible: (rows) => filtered(rows, (name) => !model.erased.has(name)),
    members: () => [...model.present, ...(model.vanished ? ["note"] : [])],
    changes: (tables = model.present) => [...model.open.values()].filter(({ table }) => tables.includes(table)),
    count: (state) => inState(model.changes(model.members()), state).length,
    holds: () => model.vanished || model.count("HELD") > 0,
    lacking: (run = model.runs.length) =>
      differences(model.destination, model.visible(model.runs[run - 1].rows), model.present),

    /** Returns false if the table that `refuses` writes would get any. Then nothing arrives. */
    deliver(open, refuses) {
      const approved = inState([...open.values()], "APPROVED").filter(({ table }) => model.present.includes(table));
      if (approved.some(({ table }) => table === refuses)) return false;
      for (const { name, after } of approved) {
        if (after) model.destination.set(name, after);
        else model.destination.delete(name);
        open.delete(name);
        if (open !== model.open) model.restored.add(name);
      }
      return true;
    },

    /** Seals a snapshot, plans it and gates it. */
    sync(source, tables) {
      model.vanished = !tables.includes("note") && model.members().includes("note");
      model.present = tables;
      model.restored.clear();
      // A table that is away stays as it was last seen.
      const kept = filtered(model.runs.at(-1)?.rows ?? [], (name) => !tables.includes(tableOf(name)));
      const rows = model.visible(new Map([...kept, ...source]));
      const run = model.runs.push({ rows, tables: model.members(), vanished: model.vanished });
      const carried = new Set();
      const plan = model.lacking().map((change) => {
        const earlier = model.open.get(change.name);
        if (!earlier || (earlier.state === "APPROVED" && !earlier.byPerson))
          return { ...change, run, state: rules.includes(`${change.table} ${change.kind}`) ? "HELD" : "APPROVED" };
        if (isSameChange(earlier, change)) return carried.add(earlier) && earlier;
        const stillRejected = earlier.state === "WITHHELD" && same(earlier.after, change.after);
        return { ...change, run, state: stillRejected ? "WITHHELD" : "HELD", byPerson: stillRejected };
      });
      const away = [...model.open.values()].filter(({ table }) => !tables.includes(table));
      model.open = new Map([...away, ...plan].map((change) => [change.name, change]));

      const hold = (changes) => changes.map((change) => Object.assign(change, { state: "HELD", byPerson: false }));
      const undecided = plan.filter(({ byPerson }) => !byPerson);
      const trips = (table) =>
        undecided.filter((change) => change.table === table && change.kind === "DELETE").length >
        ([...rows.keys()].some((name) => tableOf(name) === table) ? MAX_DELETES : 0);
      if (model.vanished || tables.some(trips)) hold(undecided);
      const waiting = reached(inState(plan, "HELD", "WITHHELD"), inState(plan, "APPROVED"), (a, b) => needs(b, a));
      // Once part of a person's approval can't be delivered, all of it is shown again.
      hold(
        waiting.some((change) => carried.has(change)) ? inState(model.changes(model.members()), "APPROVED") : waiting,
      );
    },

    /** Decides on those of the `open` changes that are `shown`. Returns the code that it is refused with, if it is. */
    decide(open, shown, { approve, table, only, withNeeded, vanishing = false }) {
      const changes = [...open.values()].filter((change) => model.present.includes(change.table));
      const covered = changes.filter(
        (change) =>
          shown(change) &&
          change.table === (table ?? change.table) &&
          (change.state === "HELD" || (approve && only && change.state === "WITHHELD")) &&
          (only?.state ?? change.state) === change.state &&
          (only?.keys?.includes(change.name.split(" ")[1]) ?? true) &&
          (only?.kinds?.includes(change.kind) ?? true),
      );
      const needed = approve ? reached([...covered, ...inState(changes, "APPROVED")], changes, needs) : [];
      if (needed.length > 0 && !withNeeded) return "NEEDS_MORE";
      if (inState(needed, "WITHHELD").length > 0 && only?.state !== "WITHHELD") return "NEEDS_MORE";
      if (covered.length === 0 && !vanishing) return "NOTHING_TO_DECIDE";
      if (approve && open === model.open && model.restored.size > 0) return "DESTINATION_CHANGED";
      for (const change of [...covered, ...needed])
        Object.assign(change, { state: approve ? "APPROVED" : "WITHHELD", byPerson: true });
      if (vanishing) model.vanished = false;
    },

    /** A decision through the sync that sealed snapshot `run`. */
    decideSync(run, decision) {
      const { tables, vanished } = model.runs[run - 1];
      const shown = (change) =>
        tables.includes(change.table) && (change.state === "HELD" ? change.run <= run : run === model.runs.length);
      const vanishing = model.vanished && vanished && !decision.only && (decision.table ?? "note") === "note";
      return model.decide(model.open, shown, { ...decision, vanishing });
    },

    /** An approval's delivery, which looks at the destination first. Returns the error that the run fails with. */
    deliverApproved(refuses) {
      const unseen = model.lacking().filter((change) => !isSameChange(model.open.get(change.name), change));
      if (unseen.length > 0 && inState(model.changes(), "APPROVED").length > 0) return /Nothing was delivered/;
      if (!model.deliver(model.open, refuses)) return /closed for writing/;
      if (unseen.some(({ name }) => !model.open.has(name)) && !model.holds()) return /the destination now differs/;
    },

    restorePlan: (run) => new Map(model.lacking(run).map((change) => [change.name, { ...change, state: "HELD" }])),

    erase(name) {
      model.erased.add(name);
      model.open.delete(name);
      model.destination.delete(name);
    },
  };
  return model;
}
