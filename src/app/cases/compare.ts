// How a table, or each table of a group, differs between two moments.
import * as z from "zod";
import { compareStates, comparisonCsv, groupStateAt, stateAt, stateChanges, stateStats } from "../../audit/index.js";
import { comparedColumns, openHistory, type Pipeline, sideMatcher } from "../../history/index.js";
import { sees } from "../access.js";
import { storedPipeline } from "../names.js";
import { changeFilter, rowFilters } from "./filters.js";
import { changeFilters, flag, limit, moment, side, sideFilters, text } from "./inputs.js";
import { batchSizeOf, listOf } from "./lists.js";
import { badUsage, type Call, defineCase } from "./use-case.js";

const comparing = z.object({ pipeline: text, from: moment, to: moment, side, ...changeFilters, ...sideFilters });
type Comparing = z.output<typeof comparing>;

async function ofTable({ db }: Call, { id }: Pipeline, input: Comparing) {
  const { pipeline: name, side = "SOURCE" } = input;
  const [first, second] = [await stateAt(db, id, input.from, side), await stateAt(db, id, input.to, side)];
  const history = await openHistory(db, id);
  const sides = rowFilters(input);
  sideMatcher(history, sides);
  const numbers = { from: first.snapshot.number, to: second.snapshot.number };
  const tables = [{ name, ...numbers, comparison: compareStates(history, first, second) }];
  return { group: undefined, tables, filter: { ...changeFilter(history, input), ...sides } };
}

async function ofGroup({ db, viewer }: Call, { id, name }: Pipeline, input: Comparing) {
  const { side = "SOURCE" } = input;
  const [before, after] = [await groupStateAt(db, id, input.from, side), await groupStateAt(db, id, input.to, side)];
  const tables = [];
  for (const { pipeline, state } of after.tables) {
    const earlier = before.tables.find((each) => each.pipeline.id === pipeline.id)?.state;
    if ((!earlier && !state) || !sees(viewer, pipeline)) continue;
    const comparison = compareStates(await openHistory(db, pipeline.id), earlier, state);
    const numbers = { from: earlier?.snapshot.number ?? 0, to: state?.snapshot.number ?? 0 };
    tables.push({ name: pipeline.name, ...numbers, comparison });
  }
  if (Object.values(rowFilters(input)).some(Boolean))
    throw badUsage("A filter on rows belongs to one table. Compare that, as GROUP.TABLE.");
  const histories = tables.map(({ comparison }) => comparison.history);
  return {
    group: { group: name, from: before.number, to: after.number },
    tables,
    filter: changeFilter(histories, input),
  };
}

async function openComparison(call: Call, input: Comparing) {
  const stored = await storedPipeline(call, input.pipeline);
  return (stored.isGroup ? ofGroup : ofTable)(call, stored, input);
}

export const askComparison = defineCase(
  { name: "comparison", needs: "READ_ROWS", kind: "read", input: comparing.extend({ limit }) },
  async (call, input) => {
    const { group, tables: compared, filter } = await openComparison(call, input);
    const tables = [];
    for (const { name, from, to, comparison } of compared) {
      const [stats, columnChanges] = [await stateStats(comparison), comparedColumns(comparison)];
      const changes = stateChanges(comparison, { ...filter, batchSize: batchSizeOf(input.limit) });
      const head = { pipeline: name, from, to, stats, columnChanges };
      tables.push({ head, changes: listOf(changes, input.limit, ({ change }) => change) });
    }
    return { group, tables };
  },
);

export const askComparisonCsv = defineCase(
  { name: "comparison-csv", needs: "READ_ROWS", kind: "read", input: comparing.extend({ raw: flag }) },
  async (call, input) => {
    const { tables, filter } = await openComparison(call, input);
    return comparisonCsv(tables, { ...filter, raw: input.raw ?? false });
  },
);
