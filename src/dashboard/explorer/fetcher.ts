import type { GraphiQLProps } from "graphiql";
import { type ExecutionResult, getOperationAST, parse } from "graphql";
import { openSocket, post } from "../client/request.ts";
import { authorization } from "../client/token.ts";

interface Observer {
  next(result: ExecutionResult): void;
  error(error: unknown): void;
  complete(): void;
}

/** For 100 ms after an edit or a change of tab, GraphiQL still names the operation of the text before it. */
function operationIn(query: string, name: string | null | undefined) {
  try {
    const document = parse(query);
    return getOperationAST(document, name) ?? getOperationAST(document);
  } catch {
    // The server says what is wrong with it.
    return undefined;
  }
}

/** Sends the dashboard's token, unless the Headers pane has one, and keeps every digit of a number. */
export const fetcher: GraphiQLProps["fetcher"] = (asked, { headers: typed = {} } = {}) => {
  const headers = Object.fromEntries(Object.entries(typed).map(([name, value]) => [name.toLowerCase(), String(value)]));
  const operation = operationIn(asked.query, asked.operationName);
  const payload = operation ? { ...asked, operationName: operation.name?.value } : asked;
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
