import type { PipelineConfig } from "../../config/index.js";
import { type Column, columnIndex, type HashRules, namesOf } from "../../rows/index.js";

function columnsNamedIn({ ignoreColumns, comparedColumns = [], hashing, gate }: PipelineConfig): [string, string[]][] {
  const { precision } = hashing;
  return [
    ["ignoreColumns", ignoreColumns],
    ["comparisonColumns", comparedColumns],
    ["hashing.precision", typeof precision === "number" ? [] : Object.keys(precision ?? {})],
    ...gate.rules.map(({ name, columns = [], onlyColumns = [] }): [string, string[]] => [
      `The gate rule ${JSON.stringify(name)}`,
      [...columns, ...onlyColumns],
    ]),
  ];
}

export function ignoredColumns(
  { ignoreColumns, comparedColumns }: PipelineConfig,
  columns: readonly Column[],
): string[] {
  return namesOf(columns).filter((name) => ignoreColumns.includes(name) || comparedColumns?.includes(name) === false);
}

/**
 * The hashing rules for a snapshot's columns. A setting that names a column outside `known` is a typing mistake;
 * one that the source once had is not, since its disappearance is for the gate to judge.
 */
export function rulesFor(
  config: PipelineConfig,
  columns: readonly Column[],
  key: readonly string[],
  known: readonly Column[] | undefined,
): HashRules {
  if (known) {
    const distinct = [...new Map(known.map((column) => [column.name, column])).values()];
    for (const [setting, names] of columnsNamedIn(config))
      for (const name of names) if (!config.optionalColumns?.includes(name)) columnIndex(distinct, name, setting);
  }
  const { hashing } = config;
  const ignored = ignoredColumns(config, columns).filter((name) => !key.includes(name));
  return { trim: hashing.trim, precision: hashing.precision, ignored: ignored.sort() };
}
