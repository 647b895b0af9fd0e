import type { GraphiQLProps } from "graphiql";
import { type ExecutionResult, getOperationAST } from "graphql";
import { openSocket, post } from "../client/request.ts";
import { authorization } from "../client/token.ts";

interface Observer {
  next(result: ExecutionResult): void;
  error(error: unknown): void;
  complete(): void;
}

/** Sends the dashboard's token, unless the Headers pane has one, and keeps every digit of a number. */
export const fetcher: GraphiQLProps["fetcher"] = (payload, { documentAST, headers: typed = {} } = {}) => {
  const headers = Object.fromEntries(Object.entries(typed).map(([name, value]) => [name.toLowerCase(), String(value)]));
  const operation = documentAST && getOperationAST(documentAST, payload.operationName);
  if (operation?.operation !== "subscription") return post(payload, { headers }) as Promise<ExecutionResult>;
  const subscribe = ({ next, error, complete }: Observer) => ({
    unsubscribe: openSocket({ ...authorization(), ...headers }).subscribe(payload, {
      next: (result) => next(result as ExecutionResult),
      error: (cause) =>
        error(Array.isArray(cause) ? cause : { message: (cause as CloseEvent).reason || "The connection was lost." }),
      complete,
    }),
  });
  return { subscribe } as ReturnType<GraphiQLProps["fetcher"]>;
};
