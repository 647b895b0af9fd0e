import { useQuery } from "@tanstack/react-query";
import { Overview, Troubles } from "../client/operations.generated.ts";
import { apiQuery } from "../client/queries.ts";
import { setParams, usePlace } from "../shell/router.tsx";
import { useTitle } from "../shell/title.ts";
import { useListed } from "../shell/viewer.ts";
import { LinkButton } from "../ui/button.tsx";
import { SearchField, Segments } from "../ui/fields.tsx";
import { usePaged } from "../ui/paged.ts";
import { Pager } from "../ui/pager.tsx";
import { NeedsRole } from "../ui/roles.tsx";
import { Empty, Loaded } from "../ui/states.tsx";
import { type Asked, type Entry, entriesOf } from "./overview-entries.ts";
import { OverviewRow } from "./overview-row.tsx";
import { ChartLegend } from "./run-chart.tsx";

const PAGE_SIZE = 25;
const HEADINGS = ["Pipeline", "Health", "To review", "Last run", "Next run", "Changes per run"];
const NONE = { held: "Nothing waits for review", failing: "Nothing is failing" };

/** Only the page's pipelines are asked for, and again only at their own events. */
function Entries({ entries }: { entries: Entry[] }) {
  const { params } = usePlace();
  const { items, pager } = usePaged(entries, PAGE_SIZE);
  const names = items.map(({ name }) => name).sort();
  const query = useQuery(apiQuery(Overview, { names }, names));
  const listed = useListed();
  const unsyncable = [...listed.groups, ...listed.pipelines].find(
    ({ name, permissions }) => names.includes(name) && !permissions.includes("OPERATE"),
  );
  function toggle(name: string): void {
    const before = params.getAll("toggled");
    const toggled = before.includes(name) ? before.filter((each) => each !== name) : [...before, name];
    setParams({ toggled, after: params.get("after"), afterAt: params.get("afterAt") }, { replace: true });
  }
  return (
    <Loaded query={query}>
      {({ groups, pipelines }) => {
        const subjects = [...groups.map((group) => ({ ...group, isGroup: true })), ...pipelines];
        return (
          <>
            <table className="table pipelines">
              <thead>
                <tr>
                  {HEADINGS.map((heading) => (
                    <th key={heading}>{heading}</th>
                  ))}
                  <th>
                    <span className="unshown">Actions</span>
                  </th>
                </tr>
              </thead>
              <tbody>
                {items.map((entry) => {
                  const subject = subjects.find(({ name }) => name === entry.name);
                  const onToggle = () => toggle(entry.name);
                  return subject && <OverviewRow key={entry.name} {...{ entry, subject, onToggle }} />;
                })}
              </tbody>
            </table>
            {entries.length > PAGE_SIZE && <Pager {...pager} noun="line" />}
            <footer className="pager">
              <ChartLegend />
              {unsyncable && <NeedsRole permission="OPERATE" doing="Syncing" on={unsyncable.name} />}
            </footer>
          </>
        );
      }}
    </Loaded>
  );
}

const searchNames = (text: string) => setParams({ search: text || null, toggled: null }, { replace: true });

function Listing({ troubles }: { troubles: Troubles }) {
  const { params } = usePlace();
  const asked: Asked = {
    search: params.get("search") ?? "",
    show: (["held", "failing"] as const).find((each) => each === params.get("show")),
    toggled: params.getAll("toggled"),
  };
  const { entries, counts } = entriesOf(useListed(), troubles, asked);
  if (counts.all === 0) {
    return (
      <Empty icon="layers" title="No pipelines yet">
        Add one under <code>sync</code> in the configuration, and reload it or start Rowtrail again.
      </Empty>
    );
  }
  return (
    <>
      <div className="toolbar">
        <Segments
          label="Show"
          value={asked.show ?? ""}
          choices={[
            { value: "", label: "All", count: counts.all },
            { value: "held", label: "Needs review", count: counts.held },
            { value: "failing", label: "Failing", count: counts.failing },
          ]}
          onChange={(show) => setParams({ show: show || null })}
        />
        <span className="push wide-only" />
        <SearchField label="Search pipelines" value={asked.search} onSearch={searchNames} />
      </div>
      {entries.length > 0 ? (
        <Entries entries={entries} />
      ) : (
        <Empty
          icon={asked.search ? "search" : "done"}
          title={asked.show && !asked.search ? NONE[asked.show] : "No pipeline or table matches"}
          action={<LinkButton to="/">Show all</LinkButton>}
        />
      )}
    </>
  );
}

export function OverviewPage() {
  useTitle("Pipelines");
  return (
    <div className="page content stack">
      <h1>Pipelines</h1>
      <section className="card">
        <Loaded query={useQuery(apiQuery(Troubles, {}))}>{(troubles) => <Listing troubles={troubles} />}</Loaded>
      </section>
    </div>
  );
}
