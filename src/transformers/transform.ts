import { quote, suggest, within } from "../base/index.js";
import type { Column, Row } from "../rows/index.js";
import { isTagged, untaggedRow } from "../rows/index.js";
import { transformers } from "./registry.js";
import { invalid, type Stage, type TracedColumn } from "./stage.js";
import { aroundTags } from "./tagged.js";

export interface TransformerStep {
  transformer: string;
  /** As written. */
  config: unknown;
}

/** One pass over a table: what `frames.distinct` has seen lasts from one `apply` to the next. */
export interface Transform {
  columns: Column[];
  /** The same columns, with where each came from and whether its type is still to be settled. */
  traced: TracedColumn[];
  /** Never changes the rows that it is given. */
  apply(rows: Row[]): Row[];
}

async function compileStep(step: TransformerStep, position: number, columns: TracedColumn[]): Promise<Stage> {
  const place = `Transformer ${position} (${step.transformer})`;
  const definition = Object.hasOwn(transformers, step.transformer) ? transformers[step.transformer] : undefined;
  if (!definition) {
    const advice = suggest(step.transformer, Object.keys(transformers));
    throw invalid(`Transformer ${position}: there is no transformer ${quote(step.transformer)}. ${advice}`);
  }
  const stage = await definition.compile(step.config, columns).catch((error: unknown) => {
    throw within(place, error);
  });
  return {
    columns: stage.columns,
    apply(rows) {
      try {
        return stage.apply(rows);
      } catch (error) {
        throw within(place, error);
      }
    },
  };
}

/** The same, giving plain values for tagged columns. */
export function withoutTags(transform: Transform): Transform {
  const { columns, traced, apply } = transform;
  if (!columns.some(isTagged)) return transform;
  const plain = <C extends Column>(column: C): C => (isTagged(column) ? { ...column, native: undefined } : column);
  return {
    columns: columns.map(plain),
    traced: traced.map(plain),
    apply: (rows) => apply(rows).map((row) => untaggedRow(columns, row)),
  };
}

/** Binds steps to a table's columns. An empty source without a schema has no columns to check, and skips them. */
export async function compileTransform(
  steps: readonly TransformerStep[],
  columns: readonly Column[],
): Promise<Transform> {
  let traced: TracedColumn[] = columns.map((column) => ({ ...column, origin: column.name, intact: true }));
  const given = traced;
  const stages: Stage[] = [];
  for (const step of columns.length === 0 ? [] : steps) {
    const stage = await compileStep(step, stages.length + 1, traced);
    stages.push(stage);
    traced = stage.columns;
  }
  const apply = (rows: Row[]) => stages.reduce((current, stage) => stage.apply(current), rows);
  return {
    columns: traced.map(({ origin: _origin, intact: _intact, unsettled: _unsettled, ...column }) => column),
    traced,
    apply: stages.length > 0 ? aroundTags(given, traced, apply) : apply,
  };
}
