import { useEffect, useState } from "react";
import { keepDigits } from "./json.ts";
import { onRefresh } from "./refresh.ts";
import { type ApiError, asApiError, type Operation, request } from "./request.ts";

/** A run appends several events in a burst, and one refetch answers them all. */
const SETTLE_MILLISECONDS = 250;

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
  operation: Operation<Result, Variables>,
  variables: NoInfer<Variables>,
  { sealed = false } = {},
): Query<Result> {
  const asked = JSON.stringify(variables);
  const [answer, setAnswer] = useState<{ asked?: string; data?: Result; error?: ApiError }>({});
  useEffect(() => {
    const given = JSON.parse(asked, keepDigits);
    const stopped = new AbortController();
    let [fetching, outdated, failed] = [false, false, false];
    async function load() {
      fetching = true;
      do {
        outdated = false;
        const result = await request(operation, given, stopped.signal).then(
          (data) => ({ data, error: undefined }),
          (error) => ({ data: undefined, error: asApiError(error) }),
        );
        if (stopped.signal.aborted) return;
        failed = result.error !== undefined;
        // What is on the page stays there while the server is away.
        const away = result.error?.code === "UNREACHABLE";
        setAnswer((last) => (away && last.asked === asked && last.data ? last : { asked, ...result }));
        await new Promise((resolve) => setTimeout(resolve, SETTLE_MILLISECONDS));
      } while (outdated && !stopped.signal.aborted);
      fetching = false;
    }
    load();
    const stopListening = onRefresh((pipeline) => {
      if ((sealed && !failed) || (pipeline && given.pipeline && pipeline !== given.pipeline)) return;
      if (fetching) outdated = true;
      else load();
    });
    return () => {
      stopped.abort();
      stopListening();
    };
  }, [operation, asked, sealed]);
  const loading = answer.asked !== asked;
  return { data: answer.data, error: loading ? undefined : answer.error, loading };
}
