import { expect } from "vitest";
import { cascadesOf, deliverTables, lagsBehind, linksAmong } from "../../../src/connectors/index.js";
import { batchesOf, readOptions, rowsOf, signal } from "./harness.js";

/** What a group run would do, with a plain diff in memory: `sync` delivers what `from` has changed to `to`. */
export function testGroup(from, to, { schema, owned: owns = true, config = {} } = {}) {
  const states = new Map();
  const group = { cascades: [], only: undefined, withheld: () => false, alter: (row) => row };

  /** A table's rows by their address. Without a key, that is all cells and the row's number among its equals. */
  function addressed(rows, { columns, key, keyless }) {
    const [found, seen] = [new Map(), new Map()];
    for (const row of rows) {
      const address = key.map((name) => row[columns.findIndex((column) => column.name === name)]);
      const count = (seen.get(JSON.stringify(address)) ?? 0) + 1;
      seen.set(JSON.stringify(address), count);
      const number = keyless ? [String(count)] : [];
      found.set(JSON.stringify([...address, ...number]), [...row, ...number]);
    }
    return found;
  }

  async function plan(moment, definition) {
    const { name } = definition;
    const owned = typeof owns === "function" ? owns(name) : owns;
    const read = await moment.source({ table: name }).read(readOptions);
    const { rows: before = new Map(), made = null, witness = null, columns } = states.get(name) ?? {};
    const key = definition.key ?? read.columns.map((column) => column.name);
    const shape = { columns: read.columns, key, keyless: !definition.key, owned, mirror: { definition, made } };
    const rows = addressed((await rowsOf(read)).filter((row) => !group.withheld(name, row)).map(group.alter), shape);
    const upserts = [...rows].filter(([address, row]) => JSON.stringify(before.get(address)) !== JSON.stringify(row));
    const sameKey = states.get(name)?.key?.join() === key.join();
    const batch = {
      upserts: upserts.map(([, row]) => row),
      deletes: [...before.keys()]
        .filter((address) => sameKey && !rows.has(address))
        .map((address) => JSON.parse(address)),
      added: upserts.filter(([address]) => !before.has(address)).length,
    };
    const unchanged = columns >= read.columns.length && batch.upserts.length + batch.deletes.length === 0;
    const destination = to.destination({ table: schema ? `${schema}.${name}` : name, ...config });
    const known = owned || states.has(name) ? witness : (await destination.inspect(null, signal)).witness;
    return { name, destination, shape, batch, rows, unchanged, witness: known };
  }

  async function planAll() {
    const wanted = ({ name, schema: own }, usual) => own === usual && (group.only?.includes(name) ?? true);
    const moment = await from.moment({ wanted, signal });
    const plans = [];
    try {
      for (const definition of moment.tables) plans.push(await plan(moment, definition));
    } finally {
      await moment.close();
    }
    return plans;
  }

  function send(plans, turn) {
    group.cascades = [];
    const tables = plans.map(({ destination, shape, batch, witness, unchanged }) => ({
      destination,
      unchanged,
      write: {
        ...shape,
        witness,
        batches: batchesOf(batch),
        allowCascades: async (cascades) => void group.cascades.push(...cascades),
        keepCascaded: async () => {},
      },
    }));
    return deliverTables(tables, { lock: "group", confirm: async () => {}, signal, ...turn });
  }

  return Object.assign(group, {
    plan: planAll,
    links: async () => linksAmong(await planAll(), signal),
    async lagging() {
      const plans = await planAll();
      return plans.filter((_plan, at) => lagsBehind(plans)[at]).map(({ name }) => name);
    },
    foresee: async () =>
      (
        await cascadesOf(
          (await planAll()).map((each) => ({ ...each, batches: batchesOf(each.batch) })),
          signal,
        )
      ).flat(),
    /** Gives the warnings. With `twice`, the first answer is taken to be lost. */
    async sync({ twice = false, ...turn } = {}) {
      const plans = await planAll();
      if (twice) await send(plans, turn);
      const results = await send(plans, turn);
      for (const [at, { name, rows, shape, destination }] of plans.entries()) {
        const { made } = results[at];
        const witness = twice ? (await destination.inspect(null, signal)).witness : results[at].witness;
        states.set(name, { rows, made, witness, destination, key: shape.key, columns: shape.columns.length });
      }
      // What only Babelfish can't do would make tests differ between it and SQL Server.
      return results.flatMap(({ warnings }) => warnings).filter((warning) => !warning.includes("Babelfish"));
    },
    /** The tables for which the deliveries' witness isn't what an inspection finds. */
    async doubted(names = [...states.keys()]) {
      const doubted = [];
      for (const name of names) {
        const { destination, witness } = states.get(name);
        if ((await destination.inspect(witness, signal)).difference) doubted.push(name);
      }
      return doubted;
    },
    async expectCopied(...names) {
      for (const name of names)
        expect(await to.read(schema ? `${schema}.${name}` : name)).toEqual(await from.read(name));
    },
  });
}
