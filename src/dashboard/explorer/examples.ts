import { fieldOf, type Json } from "../client/json.ts";
import { ExampleSubject, type Session } from "../client/operations.generated.ts";
import { request } from "../client/request.ts";

export interface Example {
  query: string;
  variables?: string;
}

/** The table of the starter and of the demo. */
const CUSTOMERS = /^(shop\.)?customers$/;

const PIPELINES = `# How is each pipeline doing?
query Pipelines {
  pipelines {
    name
    status { lastSuccessAt nextRunAt held }
    lastRun { status error stats { inserts updates deletes } }
  }
}
`;

const PROGRESS = `# Run this, and then start a sync from the dashboard.
subscription LiveProgress {
  syncProgress {
    run { status pipeline { name } }
    stage
    rowsRead
    chunksStaged
  }
}
`;

const history = (pipeline: string, subject: string, key: string) => `# What happened to ${subject}?
query RowHistory${key === "$key" ? "($key: RowKey!)" : ""} {
  pipeline(name: ${pipeline}) {
    rowHistory(key: ${key}) {
      nodes {
        snapshotNumber
        at
        change { kind fields { column before after } }
        outcome { state decision { decidedBy comment } }
      }
    }
  }
}
`;

const comparison = (pipeline: string, from: number, to: number) => `# What changed between snapshot ${from} and ${to}?
query Compare {
  pipeline(name: ${pipeline}) {
    compare(from: ${from}, to: ${to}) {
      stats { inserts updates deletes }
      changes(first: 20) {
        nodes { kind key fields { column before after } }
        pageInfo { hasNextPage endCursor }
      }
    }
  }
}
`;

const held = (pipeline: string) => `# What does the Safety Gate hold, and why?
query HeldChanges {
  pipeline(name: ${pipeline}) {
    heldRun {
      id
      reasons
      plan(state: HELD, first: 20) {
        nodes { risk change { kind key fields { column before after } } }
      }
    }
  }
}
`;

function historyExample(name: string, keyColumns: string[], firstKey: Json): Example {
  const pipeline = JSON.stringify(name);
  const [only = ""] = keyColumns;
  if (CUSTOMERS.test(name) && keyColumns.length === 1) return { query: history(pipeline, "customer 42", "42") };
  const value = keyColumns.length === 1 ? fieldOf(firstKey, only) : undefined;
  if (typeof value === "number") return { query: history(pipeline, `row ${value}`, String(value)) };
  return { query: history(pipeline, "this row", "$key"), variables: JSON.stringify({ key: firstKey }, null, 2) };
}

/** Queries that run as they are, on this server and with this role. */
export async function findExamples(session: Session): Promise<Example[]> {
  const general = [{ query: PIPELINES }, { query: PROGRESS }];
  const pipelines = session.pipelines.filter(({ permissions }) => permissions.includes("READ_ROWS"));
  const name = (pipelines.find((each) => CUSTOMERS.test(each.name)) ?? pipelines[0])?.name;
  if (name === undefined) return general;
  const { pipeline } = await request(ExampleSubject, { pipeline: name });
  const [firstRow] = pipeline?.snapshot?.rows.nodes ?? [];
  const oldest = (pipeline?.snapshots.nodes ?? []).map(({ number }) => number).reverse();
  const [from, to] = [oldest[0], oldest[2] ?? oldest[1]];
  return [
    ...(pipeline && firstRow ? [historyExample(name, pipeline.keyColumns, firstRow.key)] : []),
    ...(from && to ? [{ query: comparison(JSON.stringify(name), from, to) }] : []),
    { query: held(JSON.stringify(name)) },
    ...general,
  ];
}
