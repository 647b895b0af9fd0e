import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { type PipelineSummary, type SnapshotDetail, SnapshotRows } from "../client/operations.generated.ts";
import { apiQuery } from "../client/queries.ts";
import { earlierKey, paths } from "../shell/paths.ts";
import { Link, setParams, usePlace } from "../shell/router.tsx";
import { useMay } from "../shell/viewer.ts";
import { Button, LinkButton } from "../ui/button.tsx";
import { SearchField } from "../ui/fields.tsx";
import { counted, formatCount, positiveInteger, shortId } from "../ui/format.ts";
import { Pager } from "../ui/pager.tsx";
import { Empty, Loaded, RowsHidden } from "../ui/states.tsx";
import { ExportButton } from "./export-button.tsx";
import { RowGrid } from "./row-grid.tsx";
import { PinButton, RestoreButton } from "./snapshot-actions.tsx";

const MANY_COLUMNS = 10;
/** A wide table gets fewer rows to a page, so that it is as quick to draw. */
const CELLS_PER_PAGE = 2_500;

interface Props {
  pipeline: PipelineSummary;
  snapshot: SnapshotDetail;
}

function ChunkPicker({ chunk, count }: { chunk: number; count: number }) {
  const go = (number: number) => number !== chunk && setParams({ chunk: Math.min(number, count) });
  const [typed, setTyped] = useState<string>();
  return (
    <form
      className="inline push"
      onSubmit={(event) => {
        event.preventDefault();
        go(positiveInteger(typed) ?? chunk);
        setTyped(undefined);
      }}
    >
      <label className="inline">
        Chunk
        <input
          className="input short"
          inputMode="numeric"
          value={typed ?? chunk}
          onChange={(event) => setTyped(event.target.value)}
          onBlur={() => setTyped(undefined)}
        />
      </label>
      <span className="muted">of {formatCount(count)}</span>
      <Button icon="left" label="Previous chunk" disabled={chunk <= 1} onClick={() => go(chunk - 1)} />
      <Button icon="right" label="Next chunk" disabled={chunk >= count} onClick={() => go(chunk + 1)} />
    </form>
  );
}

const searchKeys = (text: string) => setParams({ search: text || null }, { replace: true });

function Rows({ pipeline: { name, keyColumns: present }, snapshot }: Props) {
  const { number, chunkCount, rowCount, keyColumns } = snapshot;
  const by = earlierKey(present, keyColumns);
  const { params, trail } = usePlace();
  const search = params.get("search") || null;
  const chunk = Math.min(positiveInteger(params.get("chunk")) ?? 1, Math.max(chunkCount, 1));
  const after = params.get("after");
  const columnFilter = params.get("columns") ?? "";
  const first = Math.min(Math.max(Math.floor(CELLS_PER_PAGE / snapshot.columns.length / 10) * 10, 10), 100);
  const variables = { first, pipeline: name, number, chunk, search, searching: search !== null, after };
  const query = useQuery({ ...apiQuery(SnapshotRows, variables), staleTime: "static" });
  return (
    <>
      <div className="toolbar">
        <SearchField
          label="Search keys"
          placeholder={`Search by ${keyColumns.join("|")}`}
          value={search ?? ""}
          onSearch={searchKeys}
        />
        {(snapshot.columns.length > MANY_COLUMNS || columnFilter) && (
          <input
            className="input"
            type="search"
            aria-label="Filter columns"
            placeholder="Filter columns"
            value={columnFilter}
            onChange={(event) => setParams({ columns: event.target.value || null, after }, { replace: true, trail })}
          />
        )}
        {search === null && chunkCount > 0 && <ChunkPicker chunk={chunk} count={chunkCount} />}
      </div>
      <Loaded query={query}>
        {({ pipeline }) => {
          const { columns = [], chunk: shown, rows = shown?.rows } = pipeline?.snapshot ?? {};
          if (!rows?.nodes.length) {
            if (search === null)
              return <Empty icon="layers" title={rowCount === 0 ? "The source had no rows" : "No rows here"} />;
            const parts = keyColumns.length > 1 ? search.split("|") : [search];
            const history = (
              <LinkButton to={paths.history(name, parts, undefined, by)}>Look in the row history</LinkButton>
            );
            return (
              <Empty
                icon="search"
                title={`No key in this snapshot starts with “${search}”`}
                action={parts.length === keyColumns.length && history}
              >
                Upper and lower case differ. {keyColumns.length > 1 && "Put | between the values of a key."}
              </Empty>
            );
          }
          return (
            <>
              <RowGrid
                name={name}
                snapshot={number}
                keyColumns={keyColumns}
                by={by}
                columns={columns}
                columnFilter={columnFilter}
                rows={rows.nodes}
              />
              <Pager pageInfo={rows.pageInfo}>
                {counted(rows.nodes.length, "row")}
                {shown
                  ? ` from chunk ${formatCount(shown.number)}, which holds rows ${formatCount(shown.firstRow)}–${formatCount(shown.lastRow)}`
                  : ", in the order of the key's text"}
              </Pager>
            </>
          );
        }}
      </Loaded>
    </>
  );
}

export function SnapshotCard({ pipeline, snapshot }: Props) {
  const { number, rowCount, columns, run } = snapshot;
  const readsRows = useMay("READ_ROWS");
  return (
    <section className="card" aria-label={`Snapshot ${number}`}>
      <div className="card-head">
        <h2>Snapshot {number}</h2>
        <p className="muted">
          {counted(rowCount, "row")} · {counted(columns.length, "column")} · run{" "}
          <Link className="link mono" to={paths.run(pipeline.name, run.id)}>
            {shortId(run.id)}
          </Link>
        </p>
        <div className="row push">
          <LinkButton tone="quiet" icon="compare" to={paths.diff(pipeline.name, number)}>
            Changes
          </LinkButton>
          <PinButton pipeline={pipeline} snapshot={snapshot} />
          <RestoreButton pipeline={pipeline} snapshot={number} />
          {readsRows && <ExportButton url={snapshot.csvUrl} fileName={`${pipeline.name}-${number}.csv`} />}
        </div>
      </div>
      {readsRows ? <Rows pipeline={pipeline} snapshot={snapshot} /> : <RowsHidden />}
    </section>
  );
}
