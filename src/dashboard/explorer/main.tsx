import "../styles/index.css";
import "graphiql/style.css";
import "./explorer.css";
import { GraphiQL } from "graphiql";
import { useEffect, useState } from "react";
import { BASE } from "../client/base.ts";
import { Session } from "../client/operations.generated.ts";
import { request } from "../client/request.ts";
import { mount } from "../shell/mount.tsx";
import { theme } from "../shell/theme.ts";
import { Skeleton } from "../ui/states.tsx";
import { forgetOthersQueries, watchAccess } from "./access.ts";
import { type Example, findExamples } from "./examples.ts";
import { fetcher } from "./fetcher.ts";

function Explorer() {
  const [examples, setExamples] = useState<Example[]>();
  useEffect(watchAccess, []);
  useEffect(() => {
    document.title = "GraphiQL · Rowtrail";
    // GraphiQL works without examples, and says for itself what is wrong with the server.
    request(Session, {})
      .then((session) => {
        forgetOthersQueries(session.viewer.id);
        return findExamples(session);
      })
      .then(setExamples, () => setExamples([{ query: "" }]));
  }, []);
  useEffect(() => {
    // GraphiQL names the sections around its editors, and not the fields that are typed in.
    const observer = new MutationObserver(() => {
      for (const field of document.querySelectorAll(".CodeMirror textarea:not([aria-label])"))
        field.ariaLabel = field.closest("[aria-label]")?.ariaLabel ?? "Editor";
    });
    observer.observe(document.body, { childList: true, subtree: true });
    return () => observer.disconnect();
  }, []);
  if (!examples) return <Skeleton />;
  return (
    <main className="explorer">
      <h1 className="unshown">GraphiQL</h1>
      <GraphiQL fetcher={fetcher} defaultTabs={examples} forcedTheme={theme.get()} showPersistHeadersSettings={false}>
        <GraphiQL.Logo>
          <a className="link small" href={`${BASE}/`}>
            Dashboard
          </a>
        </GraphiQL.Logo>
      </GraphiQL>
    </main>
  );
}

mount(<Explorer />);
