import { keepPreviousData, type Query, QueryClient, queryOptions, type UseQueryResult } from "@tanstack/react-query";
import { useSyncExternalStore } from "react";
import { clearToasts, dismissFailures, toast } from "../ui/toasts.tsx";
import type { TypedDocumentString } from "./operations.generated.ts";
import { isOutage, request } from "./request.ts";
import { credentials } from "./token.ts";

/** A run appends several events in a burst, and one refetch answers them all. */
const SETTLE_MILLISECONDS = 250;
const RETRY_MILLISECONDS = 5_000;

export const queryClient = new QueryClient({
  defaultOptions: {
    queries: {
      // A server on this machine answers while the browser is offline.
      networkMode: "always",
      // Nobody should decide on, or read an erased row from, what an earlier page left behind.
      gcTime: 0,
      placeholderData: keepPreviousData,
      // The default hash drops a column named __proto__, and sharing copies exact numbers into plain objects.
      queryKeyHashFn: JSON.stringify,
      structuralSharing: false,
      refetchOnWindowFocus: false,
      retry: false,
      refetchInterval: ({ state }) => isOutage(state.error) && RETRY_MILLISECONDS,
    },
    mutations: {
      networkMode: "always",
      onMutate: dismissFailures,
      onError: (error) => toast(error.message, { failed: true }),
      onSettled: () => refresh(),
    },
  },
});

// One person's answers are not for the next.
credentials.watch(() => {
  queryClient.clear();
  clearToasts();
});

/**
 * Options for `useQuery`. Add `staleTime: "static"` to those of a query that reads what never changes. It is fetched again
 * at each event of the pipelines or groups that it is `about`: by default its `pipeline` variable, or else any.
 */
export function apiQuery<Result, Variables extends Record<string, unknown>>(
  operation: TypedDocumentString<Result, Variables>,
  variables: NoInfer<Variables>,
  about = typeof variables.pipeline === "string" ? [variables.pipeline] : undefined,
) {
  return queryOptions({
    queryKey: [operation.toString(), variables],
    queryFn: ({ signal }) => request(operation, variables, signal),
    meta: { about },
  });
}

const due = new WeakSet<Query>();
const took = new WeakMap<Query, number>();

/** A fetch under way may have missed the change, and cancelling it at each event would starve it. So it ends first. */
async function invalidateInTurn(query: Query): Promise<void> {
  if (due.has(query)) return;
  due.add(query);
  await query.promise?.catch(() => {});
  // A slow one rests for as long as it took, so that an open page can't keep the server busy.
  const rest = Math.min(Math.max(took.get(query) ?? 0, SETTLE_MILLISECONDS), RETRY_MILLISECONDS);
  if (Date.now() - query.state.dataUpdatedAt < rest) await new Promise((resolve) => setTimeout(resolve, rest));
  due.delete(query);
  const start = Date.now();
  await queryClient.invalidateQueries({ queryKey: query.queryKey, exact: true });
  took.set(query, Date.now() - start);
}

/** What happens to a group shows on its tables' pages, and the reverse. */
const areRelated = (a: string, b: string) => a === b || a.startsWith(`${b}.`) || b.startsWith(`${a}.`);

/** Tells the open queries that a pipeline, or any, may have changed. */
export function refresh(pipeline?: string): void {
  for (const query of queryClient.getQueryCache().getAll()) {
    const about = query.meta?.about;
    if (!pipeline || !Array.isArray(about) || about.some((name) => areRelated(name, pipeline))) invalidateInTurn(query);
  }
}

/** What is on the page stays there, a half-written comment too, while the server or its store is away. */
const outlasts = ({ data, error }: { data: unknown; error: Error | null }) => data !== undefined && isOutage(error);

/** The error to show in place of a query's data. */
export const failureOf = (query: UseQueryResult): Error | null => (outlasts(query) ? null : query.error);

const watchQueries = (listener: () => void) => queryClient.getQueryCache().subscribe(listener);

/** Why what the page shows may be out of date. */
export function useOutage(): Error | null | undefined {
  return useSyncExternalStore(
    watchQueries,
    () =>
      queryClient.getQueryCache().findAll({ type: "active", predicate: ({ state }) => outlasts(state) })[0]?.state
        .error,
  );
}
