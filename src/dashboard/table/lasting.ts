import { useQuery } from "@tanstack/react-query";
import type { TypedDocumentString } from "../client/operations.generated.ts";
import { request } from "../client/request.ts";

/** For a read that grows with the data. Events don't repeat it, only a new `revision` does, or a failure. */
export function useLasting<Result, Variables>(
  operation: TypedDocumentString<Result, Variables>,
  variables: NoInfer<Variables>,
  revision: unknown,
  enabled = true,
) {
  return useQuery({
    queryKey: [operation.toString(), variables, revision],
    queryFn: ({ signal }) => request(operation, variables, signal),
    staleTime: ({ state }) => (state.error ? 0 : "static"),
    enabled,
  });
}
