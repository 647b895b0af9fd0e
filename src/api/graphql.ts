import type { ExecutionArgs, ExecutionResult } from "graphql";
import { GraphQLError } from "graphql";
import { createYoga, type GraphQLParams, mapAsyncIterator, type Plugin } from "graphql-yoga";
import { parseJson, stringifyJson } from "../rows/json.js";
import type { Viewer } from "./access.js";
import { createContext, type Services } from "./context.js";
import { exceededLimit, parseWithin } from "./cost.js";
import { presentError } from "./errors.js";
import type { Limits } from "./limits.js";
import { schema } from "./schema/index.js";

function withinLimits(limits: Limits): Plugin {
  const check = (event: { args: ExecutionArgs; setResultAndStopExecution(result: ExecutionResult): void }) => {
    const error = exceededLimit(limits, event.args);
    if (error) event.setResultAndStopExecution({ errors: [error] });
  };
  return {
    onParse: ({ setParseFn }) => setParseFn((source) => parseWithin(limits, source)),
    onExecute: check,
    onSubscribe: check,
  };
}

function badRequest(message: string): GraphQLError {
  return new GraphQLError(message, { extensions: { code: "BAD_REQUEST", http: { status: 400 } } });
}

function exactJson(text: string, what: string): unknown {
  try {
    return parseJson(text);
  } catch {
    throw badRequest(`${what} must be valid JSON.`);
  }
}

// Yoga checks the type of each parameter after these two.
function paramsOfUrl(request: Request): GraphQLParams {
  const search = new URLSearchParams(request.url.slice(request.url.indexOf("?") + 1));
  const given = ["query", "operationName", "variables", "extensions"].flatMap((name) => {
    const text = search.get(name);
    return text ? [[name, name === "variables" || name === "extensions" ? exactJson(text, name) : text]] : [];
  });
  return Object.fromEntries(given);
}

async function paramsOfBody(request: Request): Promise<GraphQLParams> {
  const body = exactJson(await request.text(), "The body");
  if (typeof body !== "object" || body === null) throw badRequest('The body must be an object: {"query": "…"}.');
  return body;
}

/** JSON.parse and JSON.stringify would round a key or a value with many digits. */
const exactNumbers: Plugin = {
  onRequestParse: ({ request, setRequestParser }) =>
    setRequestParser(request.method === "GET" ? paramsOfUrl : paramsOfBody),
  onExecutionResult({ result, setResult }) {
    if (!result) return;
    const exact = (each: ExecutionResult) => ({ ...each, stringify: stringifyJson });
    setResult(Symbol.asyncIterator in result ? mapAsyncIterator(result, exact) : exact(result));
  },
};

/** Runs operations for both HTTP and WebSockets. Whoever calls it has already authenticated the viewer. */
export function createGraphQL(services: Services) {
  const { limits, logger } = services;
  return createYoga<{ viewer: Viewer }>({
    schema,
    context: ({ viewer }) => createContext(services, viewer),
    plugins: [withinLimits(limits), exactNumbers],
    maskedErrors: { maskError: (error) => presentError(error, logger) },
    maxRequestBodySize: limits.bodyBytes,
    logging: false,
    cors: false,
    graphiql: false,
    landingPage: false,
    multipart: false,
  });
}

export type GraphQLServer = ReturnType<typeof createGraphQL>;
