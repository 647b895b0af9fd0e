import { useQuery } from "@tanstack/react-query";
import { useEffect } from "react";
import { DecisionPage } from "../audit/decision-page.tsx";
import { DecisionsPage } from "../audit/decisions-page.tsx";
import { RevertPage } from "../audit/revert-page.tsx";
import { VerifyPage } from "../audit/verify-page.tsx";
import { connection, followServer } from "../client/live.ts";
import { Session } from "../client/operations.generated.ts";
import { apiQuery, useOutage } from "../client/queries.ts";
import { useStore } from "../client/store.ts";
import { GroupPage } from "../groups/group-page.tsx";
import { OverviewPage } from "../pipelines/overview.tsx";
import { PipelinePage } from "../pipelines/pipeline-page.tsx";
import { Icon } from "../ui/icon.tsx";
import { Loaded, NotFound } from "../ui/states.tsx";
import { Toasts } from "../ui/toasts.tsx";
import { segmentsOf } from "./paths.ts";
import { usePlace } from "./router.tsx";
import { TopBar } from "./top-bar.tsx";
import { Viewing } from "./viewer.ts";

function Page({ segments }: { segments: string[] | undefined }) {
  const [section = "pipelines", name, ...rest] = segments ?? [""];
  if (section === "groups" && name !== undefined) return <GroupPage key={name} name={name} segments={rest} />;
  if (section === "decisions" && rest.length === 0)
    return name ? <DecisionPage key={name} id={name} /> : <DecisionsPage />;
  if (section === "verify" && name === undefined) return <VerifyPage />;
  if (section === "revert" && name && rest.length === 0) return <RevertPage key={name} id={name} />;
  if (section !== "pipelines") return <NotFound title="There is no such page" />;
  return name === undefined ? <OverviewPage /> : <PipelinePage key={name} name={name} segments={rest} />;
}

export function App() {
  const session = useQuery(apiQuery(Session, {}, []));
  const segments = segmentsOf(usePlace().path);
  const pipeline = segments?.[0] === "pipelines" || segments?.[0] === "groups" ? segments[1] : undefined;
  useEffect(followServer, []);
  const trouble = useOutage();
  const lost = useStore(connection) === "lost";
  return (
    <>
      <a className="button skip" href="#content">
        Skip to content
      </a>
      {session.data && <TopBar session={session.data} />}
      {(lost || trouble) && (
        <p className="offline" role="status">
          <Icon name="spinner" />
          Reconnecting. This page may be out of date. {!lost && trouble?.message}
        </p>
      )}
      <main id="content" tabIndex={-1}>
        <Loaded query={session}>
          {(data) => (
            <Viewing value={{ session: data, pipeline }}>
              <Page segments={segments} />
            </Viewing>
          )}
        </Loaded>
      </main>
      <Toasts />
    </>
  );
}
