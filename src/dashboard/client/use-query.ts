import { useEffect, useState } from "react";
import { keepDigits } from "./json.ts";
import type { TypedDocumentString } from "./operations.generated.ts";
import { onRefresh } from "./refresh.ts";
import { type ApiError, asApiError, request } from "./request.ts";
import { createStore } from "./store.ts";

/** A run appends several events in a burst, and one refetch answers them all. */
const SETTLE_MILLISECONDS = 250;
const RETRY_MILLISECONDS = 5_000;
const AWAY: unknown[] = ["UNREACHABLE", "STORE_UNAVAILABLE", "SHUTTING_DOWN"];

/** Why what the page shows may be out of date. */
export const outage = createStore<ApiError | undefined>(undefined);

export interface Query<Result> {
  data: Result | undefined;
  error: ApiError | undefined;
  /** `data` answers earlier variables, or there is none yet. */
  loading: boolean;
}

/**
 * Fetches now, and again whenever the pipeline in `variables` changes. A `sealed` query reads what never changes, and
 * is fetched again only after a failure.
 */
export function useQuery<Result, Variables extends object>(
  operation: TypedDocumentString<Result, Variables>,
  variables: NoInfer<Variables>,
  { sealed = false } = {},
): Query<Result> {
  const asked = JSON.stringify(variables);
  const [answer, setAnswer] = useState<{ asked?: string; data?: Result; error?: ApiError }>({});
  useEffect(() => {
    const given = JSON.parse(asked, keepDigits);
    const stopped = new AbortController();
    let [fetching, outdated, failed, shown] = [false, false, false, false];
    let retry: ReturnType<typeof setTimeout> | undefined;
    async function load() {
      fetching = true;
      do {
        outdated = false;
        clearTimeout(retry);
        const result = await request(operation, given, stopped.signal).then(
          (data) => ({ data, error: undefined }),
          (error) => ({ data: undefined, error: asApiError(error) }),
        );
        if (stopped.signal.aborted) return;
        failed = result.error !== undefined;
        const away = AWAY.includes(result.error?.code);
        // What is on the page stays there, a half-written comment too, while the server or its store is away.
        if (!(away && shown)) setAnswer({ asked, ...result });
        outage.set(away && shown ? result.error : undefined);
        shown = !failed || (away && shown);
        if (away) retry = setTimeout(reload, RETRY_MILLISECONDS);
        await new Promise((resolve) => setTimeout(resolve, SETTLE_MILLISECONDS));
      } while (outdated && !stopped.signal.aborted);
      fetching = false;
    }
    function reload() {
      if (fetching) outdated = true;
      else load();
    }
    load();
    const stopListening = onRefresh((pipeline) => {
      if ((sealed && !failed) || (pipeline && given.pipeline && pipeline !== given.pipeline)) return;
      reload();
    });
    return () => {
      stopped.abort();
      clearTimeout(retry);
      stopListening();
    };
  }, [operation, asked, sealed]);
  const loading = answer.asked !== asked;
  return { data: answer.data, error: loading ? undefined : answer.error, loading };
}
