import { useQuery } from "@tanstack/react-query";
import { use } from "react";
import { ParamFilter } from "../changes/filters.tsx";
import { AllDecisions, type GateVerdict, type ListedDecision } from "../client/operations.generated.ts";
import { apiQuery } from "../client/queries.ts";
import { inBrief } from "../review/reasons.tsx";
import { paths } from "../shell/paths.ts";
import { Link, setParams, usePlace } from "../shell/router.tsx";
import { useTitle } from "../shell/title.ts";
import { Viewing } from "../shell/viewer.ts";
import { STATES } from "../ui/badges.tsx";
import { LinkButton } from "../ui/button.tsx";
import { Counts } from "../ui/counts.tsx";
import { SearchField, Segments } from "../ui/fields.tsx";
import { Pager } from "../ui/pager.tsx";
import { Empty, Loaded } from "../ui/states.tsx";
import { Time } from "../ui/time.tsx";
import { deciders, VerdictBadge } from "./verdict.tsx";

const VERDICTS: GateVerdict[] = ["APPROVED", "REJECTED", "HELD"];

const DECIDERS = [
  { value: "", label: "All" },
  { value: "people", label: "By people" },
  { value: "policy", label: "By the policy" },
];

/** A time of a day in the reader's time zone. */
function timeOf(day: string | null, clock: string): string | undefined {
  const time = new Date(`${day}T${clock}`);
  return time.getFullYear() > 1 ? time.toISOString() : undefined;
}

function DayField({ name, label }: { name: string; label: string }) {
  return (
    <label className="inline muted day">
      {label}
      <input
        className="input"
        type="date"
        max="9999-12-30"
        value={usePlace().params.get(name) ?? ""}
        onChange={(event) => setParams({ [name]: event.target.value || null }, { replace: true })}
      />
    </label>
  );
}

const searchPerson = (by: string) => setParams({ by: by || null }, { replace: true });

function Item({ decision }: { decision: ListedDecision }) {
  const { id, at, pipeline, stats, comment, reasons, decidedBy } = decision;
  return (
    <li>
      <span>
        <VerdictBadge decision={decision} />
      </span>
      <strong className="name">{pipeline.name}</strong>
      <Counts stats={stats} none="No rows" />
      <div className="note">
        <p>
          <span className="muted">by</span> {deciders(decision)} {comment && <q>{comment}</q>}
        </p>
        {reasons.length > 0 && (
          <p className="muted small">
            {decidedBy !== null && "Why it was held: "}
            {inBrief(reasons)}
          </p>
        )}
      </div>
      <span className="muted">
        <Time at={at} />
      </span>
      <Link className="link" to={paths.decision(id)}>
        Details<span className="unshown"> of this decision on {pipeline.name}</span>
      </Link>
    </li>
  );
}

export function DecisionsPage() {
  useTitle("Decisions");
  const { session } = use(Viewing);
  const { params } = usePlace();
  const [pipeline, who] = [params.get("pipeline"), params.get("who") ?? ""];
  const pipelines = pipeline ? [pipeline] : undefined;
  const variables = {
    pipelines,
    verdict: VERDICTS.find((each) => each === params.get("verdict")),
    byPerson: who ? who === "people" : undefined,
    by: params.get("by")?.trim() || undefined,
    since: timeOf(params.get("since"), "00:00:00"),
    until: timeOf(params.get("until"), "23:59:59.999"),
  };
  const query = useQuery(apiQuery(AllDecisions, { ...variables, after: params.get("after") }, pipelines));
  const names = [...(session?.groups ?? []), ...(session?.pipelines ?? [])].map(({ name }) => name).sort();
  return (
    <div className="page content stack">
      <div className="stack tight">
        <h1>Decisions</h1>
        <p className="muted">What people and the gates' policies decided, newest first.</p>
      </div>
      <section className="card" aria-label="Decisions">
        <div className="toolbar even">
          <Segments
            label="Decided by"
            choices={DECIDERS}
            value={who}
            onChange={(next) => setParams({ who: next || null })}
          />
          <ParamFilter name="pipeline" choices={names.map((name) => ({ value: name, label: name }))} />
          <ParamFilter name="verdict" choices={VERDICTS.map((value) => ({ value, label: STATES[value].word }))} />
          <SearchField
            label="A person's whole name"
            autoCapitalize="none"
            value={params.get("by") ?? ""}
            onSearch={searchPerson}
          />
          <DayField name="since" label="From" />
          <DayField name="until" label="To" />
        </div>
        <Loaded query={query}>
          {({ decisions: { nodes, pageInfo } }) =>
            nodes.length > 0 ? (
              <>
                <ol className="records verdicts">
                  {nodes.map((decision) => (
                    <Item key={decision.id} decision={decision} />
                  ))}
                </ol>
                <Pager pageInfo={pageInfo} shown={nodes.length} noun="decision" />
              </>
            ) : params.size > 0 ? (
              <Empty
                icon="search"
                title="No decision matches these filters"
                action={<LinkButton to={paths.decisions()}>Show all</LinkButton>}
              />
            ) : (
              <Empty icon="shield" title="No decisions yet">
                A gate decides on each sync that has changes to deliver.
              </Empty>
            )
          }
        </Loaded>
      </section>
    </div>
  );
}
