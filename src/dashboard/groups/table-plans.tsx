// The body of a group's review: each table that has something to decide, with its first changes.
import { useQuery } from "@tanstack/react-query";
import { KINDS, totalOf } from "../changes/kinds.tsx";
import { type ChangeSelection, type Stats, TablePlan, TablePlans } from "../client/operations.generated.ts";
import { apiQuery } from "../client/queries.ts";
import { ColumnChanges, rowlessOf } from "../review/column-changes.tsx";
import type { Proposal } from "../review/decision-dialog.tsx";
import { NoMatch, PlanList } from "../review/plan-list.tsx";
import { VerdictButtons } from "../review/verdict-buttons.tsx";
import { paths } from "../shell/paths.ts";
import { Link, withParams } from "../shell/router.tsx";
import { useMay } from "../shell/viewer.ts";
import { Counts } from "../ui/counts.tsx";
import { counted, listed, nameInGroup } from "../ui/format.ts";
import { usePaged } from "../ui/paged.ts";
import { Pager } from "../ui/pager.tsx";
import { Loaded, RowsHidden } from "../ui/states.tsx";
import { parentsFirst, type Reference, useReferences } from "./references.ts";

const TABLES_ON_A_PAGE = 8;
const SAMPLE = 3;

interface Part {
  run: string;
  name: string;
  stats: Stats;
}

interface Props {
  only: ChangeSelection;
  propose(proposal: Proposal): void;
}

/** Which other tables' changes an approval here may take along. */
function describeNeeds({ name, stats }: Part, parts: readonly Part[], references: readonly Reference[]): string {
  const among = (names: string[], has: (stats: Stats) => boolean) =>
    parts.filter((part) => part.name !== name && names.includes(part.name) && has(part.stats));
  const parents = among(
    references.flatMap(({ child, parent }) => (child === name ? parent : [])),
    ({ inserts }) => inserts > 0 && stats.inserts + stats.updates > 0,
  );
  const children = among(
    references.flatMap(({ child, parent }) => (parent === name ? child : [])),
    ({ updates, deletes }) => updates + deletes > 0 && stats.deletes > 0,
  );
  const named = (some: Part[]) => listed(some.map((part) => nameInGroup(part.name)));
  return [
    ...(parents.length > 0 ? [`Its rows may need the inserts in ${named(parents)}.`] : []),
    ...(children.length > 0 ? [`Its deletes may need the changes in ${named(children)}.`] : []),
  ].join(" ");
}

function TableSection({ part, needs, only, propose }: Props & { part: Part; needs: string }) {
  const { run, name, stats } = part;
  const query = useQuery(apiQuery(TablePlan, { run }, [name]));
  const [decides, readsRows] = [useMay("DECIDE", name), useMay("READ_ROWS", name)];
  const total = totalOf(stats);
  const isFiltered = Boolean(only.kinds || only.search);
  const state = only.state === "HELD" ? null : only.state;
  const own = withParams(paths.gate(name), { state, kind: only.kinds, search: only.search });
  return (
    <section className="table-plan" aria-label={nameInGroup(name)}>
      <Loaded query={query}>
        {({ run: found }) => {
          if (!found) return null;
          const rowless = rowlessOf(found, found.pipeline);
          const proposal = { run, table: name, rowless, only, scope: isFiltered ? "filtered" : "all" } as const;
          const rejects = only.state === "HELD" && (total > 0 || rowless.rejects);
          return (
            <>
              <div className="card-head">
                <div className="stack tight">
                  <div className="row">
                    <h3>{nameInGroup(name)}</h3>
                    <Counts stats={stats} none={rowless.heading} />
                  </div>
                  {needs && <p className="muted small">{needs}</p>}
                  {only.state === "HELD" && <ColumnChanges run={found} />}
                </div>
              </div>
              {total > 0 && readsRows && (
                <PlanList pipeline={found.pipeline} run={run} only={only} said={found.reasons} sample={SAMPLE} />
              )}
              <footer className="pager">
                <Link className="link" to={own}>
                  {total > SAMPLE && !only.search ? `See all ${counted(total, "change")} in` : "Open"}{" "}
                  {nameInGroup(name)}
                </Link>
                {decides && <VerdictButtons what="table" {...{ proposal, rejects, propose }} />}
              </footer>
            </>
          );
        }}
      </Loaded>
    </section>
  );
}

export function TablePlanList({ group, run, ...props }: Props & { group: string; run: string }) {
  const { kinds, search } = props.only;
  const state = props.only.state ?? "HELD";
  const query = useQuery(apiQuery(TablePlans, { run, state }, [group]));
  const references = useReferences(group, run).data?.group?.references ?? [];
  const parts = (query.data?.run?.groupRun?.runs ?? []).flatMap(({ id, status, pipeline, planSummary }): Part[] => {
    const stats = { inserts: 0, updates: 0, deletes: 0 };
    for (const { kind, stat } of KINDS.filter(({ kind }) => kinds?.includes(kind) ?? true))
      stats[stat] = planSummary?.byKind.find((each) => each.kind === kind)?.count ?? 0;
    const isHeldWhole = status === "HELD" && state === "HELD" && !kinds && !search;
    return totalOf(stats) > 0 || isHeldWhole ? [{ run: id, name: pipeline.name, stats }] : [];
  });
  const ordered = parentsFirst(parts, ({ name }) => name, references);
  const { items, pager } = usePaged(ordered, TABLES_ON_A_PAGE);
  const readsRows = useMay("READ_ROWS");
  return (
    <Loaded query={query}>
      {() => (
        <>
          {items.map((part) => (
            <TableSection key={part.name} part={part} needs={describeNeeds(part, parts, references)} {...props} />
          ))}
          {parts.length === 0 && <NoMatch />}
          {parts.length > TABLES_ON_A_PAGE && <Pager {...pager} noun="table" />}
          {!readsRows && <RowsHidden />}
        </>
      )}
    </Loaded>
  );
}
