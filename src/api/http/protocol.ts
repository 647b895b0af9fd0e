// The graphql-ws protocol, apart from the sockets that carry it.

import type { ExecutionArgs, GraphQLError } from "graphql";
import { MessageType, makeServer } from "graphql-ws";
import { RowtrailError } from "../../base/index.js";
import { isJsonObject, parseJson, stringifyJson } from "../../rows/index.js";
import type { Pass } from "../auth/watch.js";
import { presentError } from "../errors.js";
import type { Queue } from "../queue.js";
import { callerOf } from "./callers.js";
import type { Site } from "./site.js";

export interface Peer {
  pass?: Pass;
  /** Authenticates the socket and counts it as an open connection, or closes it and gives false. */
  enter(authorization: unknown): Promise<boolean>;
  clientReads: Queue;
  /** By id. graphql-ws tells a subscription that its client has left, but not a query. */
  operations: Map<string, AbortController>;
}

function forget({ operations }: Peer, id: string): void {
  operations.get(id)?.abort();
  operations.delete(id);
}

/** graphql-ws parses messages with JSON.parse, so long numbers cross it as the strings that ExactNumber makes. */
export function inspected(peer: Peer, text: string): string {
  try {
    const message = parseJson(text);
    if (isJsonObject(message) && message.type === MessageType.Complete) forget(peer, String(message.id));
    return JSON.stringify(message);
  } catch {
    return text;
  }
}

export function createProtocol(site: Site) {
  const { graphql } = site;
  const { limits, logger } = site.services;
  type Engine = ReturnType<typeof graphql.getEnveloped>;
  const engineOf = ({ rootValue }: ExecutionArgs) => rootValue as Engine;
  return makeServer<Record<string, unknown> | undefined, Peer>({
    onConnect: ({ connectionParams: given, extra }) => extra.enter(given?.authorization ?? given?.Authorization),
    async onSubscribe({ extra: { pass, operations, clientReads }, subscriptions }, id, payload) {
      try {
        if (!pass) throw new Error("an operation arrived before the connection was accepted");
        if (Object.keys(subscriptions).length > limits.subscriptionsPerConnection) {
          throw new RowtrailError(
            "TOO_MANY_SUBSCRIPTIONS",
            `A connection may have ${limits.subscriptionsPerConnection} operations at a time. End some, or follow all pipelines with one.`,
          );
        }
        const gone = new AbortController();
        operations.set(id, gone);
        const engine = graphql.getEnveloped({
          ...callerOf(site, pass),
          gone: gone.signal,
          clientReads,
          params: payload,
        });
        const document = engine.parse(payload.query);
        const errors: unknown[] = engine.validate(engine.schema, document);
        if (errors.length > 0) return errors.map((error) => presentError(error, logger));
        const variables = parseJson(stringifyJson(payload.variables ?? {}));
        return {
          schema: engine.schema,
          document,
          operationName: payload.operationName,
          variableValues: isJsonObject(variables) ? variables : {},
          contextValue: await engine.contextFactory(),
          rootValue: engine,
        };
      } catch (error) {
        return [presentError(error, logger)];
      }
    },
    execute: (args) => engineOf(args).execute(args),
    subscribe: (args) => engineOf(args).subscribe(args),
    onNext: (_peer, _id, _payload, _args, { data, errors }) => ({ data, errors: errors?.map(formatted) }),
    onError({ extra }, id, _payload, errors) {
      forget(extra, id);
      return errors.map((error) => formatted(presentError(error, logger)));
    },
    onComplete: ({ extra }, id) => forget(extra, id),
  });
}

/** Leaves out the HTTP status that Yoga carries in an error's extensions. */
function formatted(error: GraphQLError) {
  return { ...error.toJSON(), extensions: { code: error.extensions.code } };
}
