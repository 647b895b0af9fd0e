import { GraphQLError } from "graphql";
import { codeOf, counted, hidePasswords, RowtrailError, redact } from "../base/index.js";
import { ExactNumber } from "../rows/index.js";
import { explainStoreError } from "../store/index.js";
import type { Logger } from "../worker/index.js";

export const INTERNAL_ERROR = "INTERNAL_SERVER_ERROR";

const STATEMENT_CANCELLED = "57014";
/** GraphQL quotes a bad variable through toJSON, which for an exact number starts with this. */
const EXACT_MARK = new ExactNumber("").toJSON();

export function tooSlow(): RowtrailError {
  return new RowtrailError("TOO_SLOW", "Reading took longer than the limit. Ask for less, or for a narrower range.");
}

export function bodyTooLarge(limit: number): RowtrailError {
  return new RowtrailError(
    "BODY_TOO_LARGE",
    `The body is over the limit of ${counted(limit, "byte")}. Send less at a time.`,
  );
}

/**
 * These messages quote only the request and the log. Redacting them would hide nothing from the caller, and would tell
 * them that something they sent is a secret.
 */
const ECHOES = /^((PIPELINE|RUN|SNAPSHOT)_NOT_FOUND|BAD_(KEY|LABEL|PAGE_SIZE|RETENTION)|SNAPSHOT_PURGED)$/;

/**
 * A secret gets into a message from the configuration or from another program's error. Where there is neither, what the
 * message quotes may be the caller's own text.
 */
function withoutSecrets({ code, message, cause }: RowtrailError): string {
  if (ECHOES.test(code)) return message;
  if (code === "BAD_CONFIG" || cause !== undefined) return redact(message);
  return hidePasswords(message).replace(/("(?:[^"\\]|\\.)*")|[^"]+/g, (part, quoted) => quoted ?? redact(part));
}

function causeOf(error: unknown): unknown {
  return error instanceof GraphQLError && error.originalError ? causeOf(error.originalError) : error;
}

/** Whether the same read may well succeed later. */
export function isPassing(error: unknown): boolean {
  const cause = causeOf(error);
  return [STATEMENT_CANCELLED, "TOO_SLOW"].includes(codeOf(cause) ?? "") || explainStoreError(cause).transient;
}

export interface Refusal {
  code: string;
  message: string;
}

/** What a client may be told about an error. An unexpected one may quote anything, so only the log gets it. */
export function refusalOf(error: unknown, logger: Logger): Refusal {
  const known = codeOf(error) === STATEMENT_CANCELLED ? tooSlow() : explainStoreError(error);
  if (known.code !== "UNEXPECTED") return { code: known.code, message: withoutSecrets(known) };
  logger.error({ err: error }, "A request failed unexpectedly");
  return { code: INTERNAL_ERROR, message: "Unexpected error. The server's log has the details." };
}

/** GraphQL's own messages quote the request, however long, and give the cause at either end. */
function shortened(message: string): string {
  return message.length > 500 ? `${message.slice(0, 250)}…${message.slice(-250)}` : message;
}

/** Any error as one that is fit to send, with `extensions.code`. */
export function presentError(error: unknown, logger: Logger): GraphQLError {
  const outer = error instanceof GraphQLError ? error : undefined;
  const cause = causeOf(error);
  const { code, message } =
    outer && cause instanceof GraphQLError
      ? {
          code: outer.extensions.code ?? "BAD_REQUEST",
          message: shortened(outer.message.replaceAll(EXACT_MARK, "")),
        }
      : refusalOf(cause, logger);
  const { nodes, source, positions, path } = outer ?? {};
  return new GraphQLError(message, { nodes, source, positions, path, extensions: { ...outer?.extensions, code } });
}

/** Refuses a whole request before anything runs. */
export function requestError(code: string, message: string): GraphQLError {
  // `spec` lets the status follow the response's media type, as for a validation error.
  return new GraphQLError(message, { extensions: { code, http: { spec: true, status: 400 } } });
}
