import { setTimeout as sleep } from "node:timers/promises";
import { applyRetention } from "../../src/runs/index.js";

/** Rows with ids from 1. Null leaves one out. */
export const paid = (...pays) => pays.flatMap((pay, at) => (pay === null ? [] : [{ id: at + 1, pay }]));

/** A time that is after all that has happened, and before all that will. */
export async function thisMoment() {
  await sleep(3);
  const now = new Date();
  await sleep(3);
  return now;
}

/** Prunes a pipeline that keeps one day of history. */
export async function pruneBefore({ store }, p, cutoff) {
  await applyRetention(store, await p.id(), new Date(cutoff.getTime() + 86_400_000));
}

export const on = (p, fields) => `{ pipeline(name: "${p.name}") { ${fields} } }`;

/** The one field that is asked of a pipeline. */
export const read = async (server, p, field) => Object.values((await server.data(on(p, field))).pipeline)[0];

export const verdicts = (decisions) => decisions.map(({ verdict, decidedBy }) => `${verdict} ${decidedBy ?? "policy"}`);
