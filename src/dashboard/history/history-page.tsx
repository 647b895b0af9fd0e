import { type UseQueryResult, useQuery } from "@tanstack/react-query";
import { useLayoutEffect, useRef } from "react";
import { Canonical } from "../changes/canonical.tsx";
import { fieldOf, type JsonObject } from "../client/json.ts";
import { type PipelineSummary, RowInSnapshot } from "../client/operations.generated.ts";
import { apiQuery } from "../client/queries.ts";
import { paths } from "../shell/paths.ts";
import { navigate, setParams, usePlace } from "../shell/router.tsx";
import { useMay } from "../shell/viewer.ts";
import { RestoreButton } from "../staging/snapshot-actions.tsx";
import { SnapshotSelect } from "../staging/snapshot-select.tsx";
import { Button } from "../ui/button.tsx";
import { positiveInteger } from "../ui/format.ts";
import { Empty, Loaded, RowsHidden } from "../ui/states.tsx";
import { Key } from "../values/key.tsx";
import { Value } from "../values/value.tsx";
import { Timeline } from "./timeline.tsx";

interface Props {
  pipeline: PipelineSummary;
  parts: string[];
}

function KeyForm({ pipeline: { name, keyColumns }, parts }: Props) {
  const form = useRef<HTMLFormElement>(null);
  // It shows the key in the URL, without being replaced while it has the focus.
  const shown = JSON.stringify(parts);
  // biome-ignore lint/correctness/useExhaustiveDependencies: a new key is the reason to reset
  useLayoutEffect(() => form.current?.reset(), [shown]);
  return (
    <form
      ref={form}
      className="row key-form"
      onSubmit={(event) => {
        event.preventDefault();
        navigate(paths.history(name, new FormData(event.currentTarget).getAll("key").map(String)));
      }}
    >
      {keyColumns.map((column, index) => (
        <label key={column} className="inline">
          <span className="muted">{column}</span>
          <input className="input mono" name="key" spellCheck={false} defaultValue={parts[index]} />
        </label>
      ))}
      <Button type="submit" icon="search">
        Show history
      </Button>
    </form>
  );
}

/** The row as one snapshot stores it. Beside its canonical string, this explains an update that didn't happen. */
function StoredRow({
  pipeline,
  rowKey,
  query,
}: {
  pipeline: PipelineSummary;
  rowKey: JsonObject;
  query: UseQueryResult<RowInSnapshot>;
}) {
  const chosen = positiveInteger(usePlace().params.get("snapshot"));
  const number = chosen ?? query.data?.pipeline?.snapshot?.number;
  return (
    <section className="card" aria-label="The row in a snapshot">
      {number !== undefined && (
        <div className="card-head">
          <SnapshotSelect
            pipeline={pipeline.name}
            label="Snapshot"
            value={number}
            onChange={(snapshot) => setParams({ snapshot })}
          />
          <span className="push" />
          <RestoreButton pipeline={pipeline} snapshot={number} rowKey={rowKey} />
        </div>
      )}
      <Loaded query={query}>
        {({ pipeline: found }) => {
          if (!found?.snapshot) return <Empty icon="layers" title="That snapshot isn't retained" />;
          const { row, columns } = found.snapshot;
          if (!row) return <Empty icon="search" title={`Snapshot ${found.snapshot.number} has no row with this key`} />;
          return (
            <div className="card-body stack">
              <div className="stack tight">
                <Canonical hash={row.hash} canonical={row.canonical} />
                <p className="muted small">
                  A row changes when this string does. It leaves out NULLs, ignored columns and, by default, spaces
                  around text.
                </p>
              </div>
              <dl className="stored">
                {columns.map(({ name }) => (
                  <div key={name}>
                    <dt>{name}</dt>
                    <dd className="mono">
                      <Value value={fieldOf(row.data, name)} />
                    </dd>
                  </div>
                ))}
              </dl>
            </div>
          );
        }}
      </Loaded>
    </section>
  );
}

function RowHistory({ pipeline, parts, columns }: Props & { columns: string[] }) {
  const { name } = pipeline;
  const key = Object.fromEntries(columns.map((column, index) => [column, parts[index] ?? ""]));
  const stored = useQuery(
    apiQuery(RowInSnapshot, {
      pipeline: name,
      key,
      number: positiveInteger(usePlace().params.get("snapshot")),
    }),
  );
  return (
    <div className="history">
      <Timeline pipeline={pipeline} rowKey={key} columns={stored.data?.pipeline?.snapshot?.columns ?? []} />
      <StoredRow pipeline={pipeline} rowKey={key} query={stored} />
    </div>
  );
}

export function HistoryPage({ pipeline }: { pipeline: PipelineSummary }) {
  const { params } = usePlace();
  const [parts, earlier] = [params.getAll("key"), params.getAll("by")];
  const columns = earlier.length > 0 ? earlier : pipeline.keyColumns;
  const readsRows = useMay("READ_ROWS");
  const keyed = pipeline.keyColumns.length > 0;
  if (readsRows && keyed && parts.length === columns.length) {
    return (
      <>
        <div className="row spread">
          <h2 className="crumbs">
            Row <Key columns={columns} parts={parts} />
          </h2>
          <KeyForm pipeline={pipeline} parts={earlier.length > 0 ? [] : parts} />
        </div>
        <RowHistory key={JSON.stringify([columns, parts])} pipeline={pipeline} parts={parts} columns={columns} />
      </>
    );
  }
  return (
    <section className="card">
      {readsRows ? (
        <Empty
          icon="history"
          title="Why did this row change?"
          action={keyed && <KeyForm pipeline={pipeline} parts={parts} />}
        >
          {keyed
            ? "Give a row's key to see each change to it, the run that saw it, and what the gate decided."
            : "Rows get a history with the first sync."}
        </Empty>
      ) : (
        <RowsHidden />
      )}
    </section>
  );
}
