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
  if (!examples) return <Skeleton />;
  return (
    <div className="explorer">
      <GraphiQL fetcher={fetcher} defaultTabs={examples} forcedTheme={theme.get()} showPersistHeadersSettings={false}>
        <GraphiQL.Logo>
          <a className="link small" href={`${BASE}/`}>
            Dashboard
          </a>
        </GraphiQL.Logo>
      </GraphiQL>
    </div>
  );
}

mount(<Explorer />);
