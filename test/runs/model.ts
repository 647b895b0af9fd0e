// What Rowtrail should do, said plainly and slowly, over whole tables in memory. It shares no code with the engine.

export const SETTINGS = {
  key: "id",
  columns: { id: "integer", name: "text", pay: "integer", seen: "text" },
  ignoreColumns: ["seen"],
  gate: { maxDeletes: 2, rules: [{ name: "pay", action: "hold", columns: ["pay"], changedByMoreThan: "20%" }] },
};

const canonical = (row) => row && JSON.stringify([row.name?.trim() ?? null, row.pay]);
const same = (a, b) => canonical(a) === canonical(b);
const byId = (rows) => new Map(rows.map((row) => [row.id, row]));
const kindOf = (before, after) => (before ? (after ? "UPDATE" : "DELETE") : "ADD");

/** The changes from one table to another, by key. */
export function differences(from, to) {
  const [before, after] = [byId(from), byId(to)];
  return [...new Set([...before.keys(), ...after.keys()])]
    .sort((a, b) => a - b)
    .filter((id) => !same(before.get(id), after.get(id)))
    .map((id) => ({ id, kind: kindOf(before.get(id), after.get(id)), before: before.get(id), after: after.get(id) }));
}

export function statsOf(changes) {
  const count = (wanted) => changes.filter(({ kind }) => kind === wanted).length;
  return { inserts: count("ADD"), updates: count("UPDATE"), deletes: count("DELETE") };
}

function breaksPayRule({ before, after }) {
  if (!before || !after || before.pay === after.pay) return false;
  return before.pay === null || after.pay === null || Math.abs(after.pay - before.pay) > before.pay * 0.2;
}

export function createModel() {
  const model = {
    /** Every snapshot ever sealed, by number less one. */
    snapshots: [],
    retained: [],
    retention: 10,
    destination: new Map(),
    /** Changes that aren't delivered, by key. */
    open: new Map(),
    erased: new Set(),
    /** The keys that a restore has written since the last sync. */
    restored: new Set(),
    visible: (rows) => rows.filter(({ id }) => !model.erased.has(id)),
    rowsOf: (number) => model.visible(model.snapshots[number - 1] ?? []),
    inState: (state) => [...model.open.values()].filter((change) => change.state === state),

    purge() {
      model.retained = model.retained.slice(-model.retention);
    },

    apply(changes) {
      for (const { id, after } of changes) {
        if (after) model.destination.set(id, after);
        else model.destination.delete(id);
      }
    },

    /** Returns whether there was anything to deliver. */
    deliver(works) {
      const approved = model.inState("APPROVED");
      if (works) {
        model.apply(approved);
        for (const { id } of approved) model.open.delete(id);
      }
      return approved.length > 0;
    },

    /** An approval's delivery, which looks at the destination first. Returns whether the run fails. */
    deliverApproved(works) {
      const needed = differences(model.visible([...model.destination.values()]), model.rowsOf(model.snapshots.length));
      const unseen = ({ id, before }) =>
        model.open.get(id)?.state === "APPROVED" && !same(model.open.get(id).before, before);
      if (needed.some(unseen)) return true;
      const drifted = needed.some(({ id }) => !model.open.has(id) && !model.restored.has(id));
      return (model.deliver(works) && !works) || (drifted && model.inState("HELD").length === 0);
    },

    /** Seals a snapshot, plans it and gates it. Returns the plan less what is withheld. */
    sync(source) {
      const rows = model.visible(source);
      const run = model.snapshots.push(rows);
      model.retained.push(run);
      model.restored.clear();
      model.purge();
      const plan = differences(model.visible([...model.destination.values()]), rows).map((change) => {
        const earlier = model.open.get(change.id);
        if (!earlier || (earlier.state === "APPROVED" && !earlier.byPerson)) {
          return { ...change, run, state: breaksPayRule(change) ? "HELD" : "APPROVED", byPerson: false };
        }
        if (same(earlier.after, change.after) && same(earlier.before, change.before)) return earlier;
        const stillRejected = earlier.state === "WITHHELD" && same(earlier.after, change.after);
        return { ...change, run, state: stillRejected ? "WITHHELD" : "HELD", byPerson: stillRejected };
      });
      const undecided = plan.filter(({ byPerson }) => !byPerson);
      if (statsOf(undecided).deletes > (rows.length === 0 ? 0 : 2))
        for (const change of undecided) change.state = "HELD";
      model.open = byId(plan);
      return plan.filter(({ state }) => state !== "WITHHELD");
    },

    /** A decision through the run that sealed snapshot `run`. Returns the code that it is refused with, if it is. */
    decide(run, approve, only) {
      const reachesWithheld = approve && only && run === model.snapshots.length;
      const covered = [...model.open.values()].filter(
        (change) =>
          change.run <= run &&
          (change.state === "HELD" || (reachesWithheld && change.state === "WITHHELD")) &&
          (only?.keys?.includes(String(change.id)) ?? true) &&
          (only?.kinds?.includes(change.kind) ?? true),
      );
      if (covered.length === 0) return "NOTHING_TO_DECIDE";
      const delivering = approve ? [...covered, ...model.inState("APPROVED")] : [];
      if (delivering.some(({ id }) => model.restored.has(id))) return "DESTINATION_CHANGED";
      for (const change of covered) Object.assign(change, { state: approve ? "APPROVED" : "WITHHELD", byPerson: true });
    },

    erase(id) {
      model.erased.add(id);
      model.open.delete(id);
      model.destination.delete(id);
    },

    /** What a backup of the store holds. */
    backUp() {
      const { snapshots, retained, retention, open, erased, restored } = model;
      return structuredClone({ snapshots, retained, retention, open, erased, restored });
    },

    /** Every change that the source made, oldest first. */
    history: () =>
      model.snapshots.flatMap((_, at) =>
        differences(model.rowsOf(at), model.rowsOf(at + 1)).map((change) => ({ ...change, snapshot: at + 1 })),
      ),
  };
  return model;
}
