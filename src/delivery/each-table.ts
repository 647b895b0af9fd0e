import { availableParallelism } from "node:os";
import { quote, within } from "../base/index.js";
import type { PipelineConfig } from "../config/index.js";
import { explainStoreError, type Lease } from "../store/index.js";

/** One of the tables that a run works on: a group's, or a pipeline's only one. */
export interface Table {
  lease: Lease;
  config: PipelineConfig;
}

/** A run's own work takes a core, and so does the store's. */
const TABLES_AT_A_TIME = Math.min(Math.max(2, availableParallelism()), 4);

/** Does some work for each table, a few at a time. The first failure, which names its table, stops the rest from starting. */
export async function eachTable<T extends Pick<Table, "config">, Result>(
  tables: readonly T[],
  work: (table: T, at: number) => Promise<Result>,
): Promise<Result[]> {
  const results: Result[] = [];
  const failures: unknown[] = [];
  const waiting = tables.entries();
  async function worker(): Promise<void> {
    for (const [at, table] of waiting) {
      if (failures.length > 0) return;
      try {
        results[at] = await work(table, at);
      } catch (error) {
        const { group } = table.config;
        failures.push(
          group === undefined ? error : within(`Table ${quote(tableName(table.config))}`, explainStoreError(error)),
        );
      }
    }
  }
  await Promise.all(Array.from({ length: TABLES_AT_A_TIME }, worker));
  if (failures.length > 0) throw failures[0];
  return results;
}

/** A table's name within its group. */
export function tableName({ name, group }: PipelineConfig): string {
  return group === undefined ? name : name.slice(group.length + 1);
}
