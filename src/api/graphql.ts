import { type ExecutionArgs, type ExecutionResult, GraphQLError, getOperationAST } from "graphql";
import { createYoga, type GraphQLParams, mapAsyncIterator, type Plugin } from "graphql-yoga";
import { parseJson, stringifyJson } from "../rows/index.js";
import type { Logger } from "../worker/index.js";
import { byPipeline } from "./by-pipeline.js";
import { type Caller, type Context, createContext, type Services } from "./context.js";
import { exceededLimit } from "./cost.js";
import { bodyTooLarge, isPassing, presentError } from "./errors.js";
import type { Limits } from "./limits.js";
import { metered } from "./metered.js";
import { parseWithin } from "./parse.js";
import { preparedFeeds } from "./prepared.js";
import { schema } from "./schema/index.js";
import { documentBytes, keptBytes } from "./weights.js";

const CACHED_QUERIES = 200;

const meteredSchema = metered(byPipeline(schema));

/** Counts the request, which is kept both as it came and parsed. Gives the refusal if there is no room for it. */
function unaffordable({ document, contextValue }: ExecutionArgs, logger: Logger): GraphQLError | undefined {
  const { account, params } = contextValue as Context & { params: GraphQLParams };
  try {
    account.hold(2 * keptBytes(params) + documentBytes(document));
    return undefined;
  } catch (error) {
    return presentError(error, logger);
  }
}

function withinLimits({ limits, logger }: Services): Plugin {
  const check = (event: { args: ExecutionArgs; setResultAndStopExecution(result: ExecutionResult): void }) => {
    const error = exceededLimit(limits, event.args) ?? unaffordable(event.args, logger);
    if (error) event.setResultAndStopExecution({ errors: [error] });
  };
  return {
    onParse: ({ setParseFn }) => setParseFn((source) => parseWithin(limits, source)),
    onExecute: check,
    onSubscribe: check,
  };
}

/** A query ends with its client or its allowance, and then has one error. A mutation goes on. */
const boundedQueries = (logger: Logger): Plugin<Context & Caller> => ({
  onExecute({ args: { document, operationName, contextValue } }) {
    if (getOperationAST(document, operationName)?.operation !== "query") return undefined;
    const { allowance, gone } = contextValue;
    if (gone.aborted) allowance.abandon();
    gone.addEventListener("abort", allowance.abandon);
    return {
      onExecuteDone({ result, setResult }) {
        gone.removeEventListener("abort", allowance.abandon);
        if (Symbol.asyncIterator in result || !result.errors) return;
        const reason = allowance.exhausted();
        if (reason) setResult({ data: null, errors: [presentError(reason, logger)] });
        // An error that nulls its parents ends the query while other fields are still being read.
        allowance.abandon();
      },
    };
  },
});

/** Going on after an event that couldn't be read would give the client a cursor beyond one that it never got. */
const gaplessSubscriptions: Plugin = {
  onSubscribe: () => ({
    onSubscribeResult({ result, setResult }) {
      if (!(Symbol.asyncIterator in result)) return;
      const whole = (each: ExecutionResult) => {
        const fault = each.errors?.find(isPassing);
        if (fault) throw fault;
        return each;
      };
      setResult(mapAsyncIterator(result, whole));
    },
  }),
};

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

async function paramsOfBody(request: Request, { bodyBytes }: Limits): Promise<GraphQLParams> {
  // Yoga stops reading a body of unstated length at the limit. Otherwise this fails only when the client has gone.
  const text = await request.text().catch(() => {
    const { code, message } = bodyTooLarge(bodyBytes);
    throw new GraphQLError(message, { extensions: { code, http: { status: 413 } } });
  });
  const body = exactJson(text, "The body");
  if (typeof body !== "object" || body === null) throw badRequest('The body must be an object: {"query": "…"}.');
  return body;
}

/** JSON.parse and JSON.stringify would round a key or a value with many digits. */
const exactNumbers = (limits: Limits): Plugin => ({
  onRequestParse: ({ request, setRequestParser }) =>
    setRequestParser(request.method === "GET" ? paramsOfUrl : (limited) => paramsOfBody(limited, limits)),
  onExecutionResult({ result, setResult }) {
    if (!result) return;
    const exact = (each: ExecutionResult) => ({ ...each, stringify: stringifyJson });
    setResult(Symbol.asyncIterator in result ? mapAsyncIterator(result, exact) : exact(result));
  },
});

/** Yoga masks what resolvers throw, but sends a validation error as it is. */
const presentedErrors = (logger: Logger): Plugin => ({
  onExecutionResult({ result, setResult }) {
    if (!result || Symbol.asyncIterator in result || !result.errors) return;
    setResult({ ...result, errors: result.errors.map((error) => presentError(error, logger)) });
  },
});

/** Yoga's own cache counts entries, so a thousand queries of some megabytes each would all stay in memory. */
function shortQueryCache<T>({ cachedQueryCharacters }: Limits) {
  const entries = new Map<string, T>();
  return {
    get: (query: string) => entries.get(query),
    set(query: string, value: T): void {
      if (entries.size >= CACHED_QUERIES) entries.clear();
      if (query.length <= cachedQueryCharacters) entries.set(query, value);
    },
  };
}

/** Runs operations for both HTTP and WebSockets. Whoever calls it has already authenticated the viewer. */
export function createGraphQL(services: Services) {
  const { limits, logger } = services;
  return createYoga<Caller>({
    schema: meteredSchema,
    context: (caller) => createContext(services, caller),
    parserAndValidationCache: { documentCache: shortQueryCache(limits), errorCache: shortQueryCache(limits) },
    plugins: [
      withinLimits(services),
      boundedQueries(logger),
      preparedFeeds,
      gaplessSubscriptions,
      presentedErrors(logger),
      exactNumbers(limits),
    ],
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
