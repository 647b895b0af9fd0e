// The past, said plainly: a whole table for each moment. It shares no code with the engine.
// A row has fields that never change their meaning, which the source shows under the names of the day.

export const FIELDS = ["id", "code", "name", "pay", "extra"];
const TYPES = { id: "integer", code: "integer", name: "text", pay: "decimal", extra: "text" };

/** The two keys have the same values for different rows, so that a mix-up shows. */
export const rowFor = (id, values) => ({ id, code: 7 - id, extra: null, ...values });

export function createPast() {
  const past = {
    names: { id: "id", code: "code", name: "name", pay: "pay" },
    key: "id",
    rows: new Map(),
    /** By number less one: what the source had, and what the destination had until the next. */
    snapshots: [],
    destination: { names: {}, rows: new Map() },
    /** What each run has delivered. */
    delivered: new Map(),
    erased: new Set(),

    declared: () => Object.fromEntries(Object.entries(past.names).map(([field, name]) => [name, TYPES[field]])),

    seal() {
      const rows = new Map([...past.rows].filter(([id]) => !past.erased.has(id)));
      const source = structuredClone({ names: past.names, key: past.key, rows });
      past.snapshots.push({ SOURCE: source, DESTINATION: past.destination });
    },

    /** The destination gets these rows of a table. */
    deliver(run, table, ids, { names, key } = table) {
      const rows = new Map(past.destination.rows);
      const changes = past.delivered.get(run) ?? [];
      for (const id of ids.filter((id) => !past.erased.has(id))) {
        const [before, after] = [rows.get(id), table.rows.get(id)];
        if (JSON.stringify(before) === JSON.stringify(after)) continue;
        changes.push({ id, before, after });
        if (after) rows.set(id, after);
        else rows.delete(id);
      }
      past.delivered.set(run, changes);
      past.destination = { names, key, rows };
      past.snapshots.at(-1).DESTINATION = past.destination;
    },

    rowsOf: ({ rows }) => [...rows.values()].filter(({ id }) => !past.erased.has(id)).sort((a, b) => a.id - b.id),

    /** The snapshot in which a field of a row got the value that it has in snapshot `number`. */
    blame(id, field, number) {
      const rowAt = (at) => past.snapshots[at - 1]?.SOURCE.rows.get(id);
      let at = number;
      while (rowAt(at - 1) && rowAt(at - 1)[field] === rowAt(number)[field]) at--;
      return at;
    },
  };
  return past;
}

export const shown = (names, row) =>
  Object.fromEntries(Object.entries(names).map(([field, name]) => [name, row[field]]));

/** A filter names fields here. */
export function matches(filter, row) {
  if (filter.and) return filter.and.every((each) => matches(each, row));
  if (filter.or) return filter.or.some((each) => matches(each, row));
  if (filter.not) return !matches(filter.not, row);
  const value = row[filter.column];
  if ("isNull" in filter) return (value === null) === filter.isNull;
  if (value === null) return false;
  if ("contains" in filter) return value.toLowerCase().includes(filter.contains.toLowerCase());
  if ("in" in filter) return filter.in.includes(value);
  return "gt" in filter ? Number(value) > Number(filter.gt) : Number(value) <= Number(filter.lte);
}

export function underNames(names, { and, or, not, ...test }) {
  if (and || or) return { [and ? "and" : "or"]: (and ?? or).map((each) => underNames(names, each)) };
  return not ? { not: underNames(names, not) } : { ...test, column: names[test.column] };
}
