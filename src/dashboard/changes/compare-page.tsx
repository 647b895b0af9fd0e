import { useQuery } from "@tanstack/react-query";
import {
  Compared,
  ComparedChanges,
  type ComparisonSummary,
  type PipelineSummary,
} from "../client/operations.generated.ts";
import { apiQuery } from "../client/queries.ts";
import { paths } from "../shell/paths.ts";
import { setParams, usePlace } from "../shell/router.tsx";
import { useMay } from "../shell/viewer.ts";
import { SnapshotSelect } from "../staging/snapshot-select.tsx";
import { Button } from "../ui/button.tsx";
import { Crumbs } from "../ui/crumbs.tsx";
import { positiveInteger } from "../ui/format.ts";
import { Pager } from "../ui/pager.tsx";
import { Empty, Loaded, NotFound, Notice, RowsHidden } from "../ui/states.tsx";
import { ChangeItem, ChangeList } from "./change-list.tsx";
import { KindFilter, ParamFilter } from "./filters.tsx";
import { kindIn } from "./kinds.tsx";

interface Props {
  pipeline: PipelineSummary;
  sides: { from: number; to: number; own: boolean };
}

function describeColumn(change: ComparisonSummary["columnChanges"][number]): string {
  const { column, renamedFrom, typeBefore, typeAfter } = change;
  if (renamedFrom !== null) {
    const retyped = typeBefore === typeAfter ? "" : `, and changed type from ${typeBefore} to ${typeAfter}`;
    return `The column ${renamedFrom} was renamed to ${column}${retyped}.`;
  }
  if (typeBefore === null) return `The column ${column} (${typeAfter}) was added.`;
  if (typeAfter === null) return `The column ${column} was dropped.`;
  return `The column ${column} changed type from ${typeBefore} to ${typeAfter}.`;
}

function Changes({ pipeline, sides }: Props) {
  const { params } = usePlace();
  const [kind, column] = [kindIn(params), params.get("column")];
  const variables = { pipeline: pipeline.name, ...sides, kinds: kind && [kind], column, after: params.get("after") };
  return (
    <Loaded query={useQuery({ ...apiQuery(ComparedChanges, variables), staleTime: "static" })}>
      {({ pipeline: found }) => {
        const changes = (found?.compare ?? found?.snapshot?.diff)?.changes;
        if (!changes?.nodes.length) {
          return kind || column ? (
            <Empty icon="search" title="No change matches these filters" />
          ) : (
            <Empty icon="done" title="No rows differ">
              Rows are equal when their canonical strings are. Those leave out ignored columns and, by default, spaces
              around text.
            </Empty>
          );
        }
        return (
          <>
            <ChangeList
              subject="Row"
              before={sides.from === 0 ? "Before" : `Snapshot ${sides.from}`}
              after={`Snapshot ${sides.to}`}
            >
              {changes.nodes.map((change) => (
                <ChangeItem key={JSON.stringify(change.key)} pipeline={pipeline} change={change} />
              ))}
            </ChangeList>
            <Pager pageInfo={changes.pageInfo} />
          </>
        );
      }}
    </Loaded>
  );
}

function Comparison({ pipeline, sides }: Props) {
  const readsRows = useMay("READ_ROWS");
  return (
    <Loaded query={useQuery({ ...apiQuery(Compared, { pipeline: pipeline.name, ...sides }), staleTime: "static" })}>
      {({ pipeline: found }) => {
        const summary = found?.compare ?? found?.snapshot?.diff;
        if (!summary) {
          return (
            <Empty icon="layers" title={`There is no snapshot ${sides.to}`}>
              Retention may have purged it. Choose another.
            </Empty>
          );
        }
        const columns = found?.snapshot?.columns.map(({ name }) => ({ value: name, label: name })) ?? [];
        return (
          <>
            <div className="toolbar">
              <KindFilter stats={summary.stats} />
              {readsRows && <ParamFilter name="column" choices={columns} />}
              {summary.columnChanges.length > 0 && sides.from > 0 && (
                <div className="whole-line">
                  <Notice tone="info">{summary.columnChanges.map(describeColumn).join(" ")}</Notice>
                </div>
              )}
            </div>
            {readsRows ? <Changes pipeline={pipeline} sides={sides} /> : <RowsHidden />}
          </>
        );
      }}
    </Loaded>
  );
}

export function ComparePage({ pipeline }: { pipeline: PipelineSummary }) {
  const { params } = usePlace();
  const to = positiveInteger(params.get("to"));
  if (to === undefined) return <NotFound title="Choose the snapshots to compare on the Staging tab" />;
  const from = positiveInteger(params.get("from")) ?? to - 1;
  const { name } = pipeline;
  return (
    <>
      <div className="row">
        <Crumbs parent="Staging" to={paths.staging(name)}>
          Compare
        </Crumbs>
        <div className="row push">
          <SnapshotSelect
            pipeline={name}
            label="From"
            value={from}
            onChange={(number) => setParams({ from: number || null })}
          />
          <Button
            tone="quiet"
            icon="swap"
            label="Swap the two"
            disabled={from === 0}
            onClick={() => setParams({ from: to, to: from })}
          />
          <SnapshotSelect pipeline={name} label="To" value={to} onChange={(number) => setParams({ to: number })} />
        </div>
      </div>
      <section className="card">
        <Comparison key={`${from} ${to}`} pipeline={pipeline} sides={{ from, to, own: from === to - 1 }} />
      </section>
    </>
  );
}
