import { useQuery } from "@tanstack/react-query";
import { useLayoutEffect, useRef } from "react";
import { type PipelineSummary, RowAt } from "../client/operations.generated.ts";
import { apiQuery } from "../client/queries.ts";
import { paths } from "../shell/paths.ts";
import { navigate, usePlace } from "../shell/router.tsx";
import { useMay } from "../shell/viewer.ts";
import { momentIn, sideIn } from "../table/moments.tsx";
import { columnChoices } from "../table/value-filters.tsx";
import { Button, LinkButton } from "../ui/button.tsx";
import { Allowed } from "../ui/roles.tsx";
import { Empty, RowsHidden } from "../ui/states.tsx";
import { Key } from "../values/key.tsx";
import { Cells } from "./cells.tsx";
import { type RowKey, useRowKey } from "./row-key.ts";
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
          <input
            className="input mono"
            name="key"
            spellCheck={false}
            autoCapitalize="none"
            defaultValue={parts[index]}
          />
        </label>
      ))}
      <Button type="submit" icon="search">
        Show history
      </Button>
    </form>
  );
}

function Row({ pipeline, rowKey }: { pipeline: PipelineSummary; rowKey: RowKey }) {
  const { params } = usePlace();
  const moment = { at: momentIn(params.get("snapshot")), side: sideIn(params) };
  const query = useQuery(apiQuery(RowAt, { pipeline: pipeline.name, key: rowKey.value, ...moment }));
  const found = query.data?.pipeline;
  return (
    <div className="history">
      <Cells pipeline={pipeline} rowKey={rowKey} query={query} />
      <Timeline
        pipeline={pipeline}
        rowKey={rowKey}
        columns={columnChoices(found?.state.columns ?? [], found?.allColumns)}
      />
    </div>
  );
}

export function HistoryPage({ pipeline }: { pipeline: PipelineSummary }) {
  const { params } = usePlace();
  const rowKey = useRowKey(pipeline);
  const readsRows = useMay("READ_ROWS");
  const keyed = pipeline.keyColumns.length > 0;
  if (readsRows && keyed && rowKey) {
    return (
      <>
        <div className="row row-head">
          <h2 className="crumbs">
            Row <Key {...rowKey} />
          </h2>
          <KeyForm pipeline={pipeline} parts={rowKey.by ? [] : rowKey.parts} />
          <Allowed permission="ADMINISTER" doing="Erasing">
            <LinkButton icon="erase" to={paths.erase(pipeline.name, rowKey.parts, rowKey.by)}>
              Erase…
            </LinkButton>
          </Allowed>
        </div>
        <Row key={JSON.stringify(rowKey)} pipeline={pipeline} rowKey={rowKey} />
      </>
    );
  }
  return (
    <section className="card">
      {readsRows ? (
        <Empty
          icon="history"
          title="Why did this row change?"
          action={keyed && <KeyForm pipeline={pipeline} parts={params.getAll("key")} />}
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
