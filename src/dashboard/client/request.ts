import { type Client, createClient } from "graphql-ws";
import { keepDigits } from "./json.ts";
import type { Refusal, TypedDocumentString } from "./operations.generated.ts";
import { authorization, credentials } from "./token.ts";

export const ENDPOINT = "/graphql";

interface Reply<Result> {
  data?: Result | null;
  errors?: { message: string; extensions?: { code?: string } }[];
}

export class ApiError extends Error {
  readonly code: string;

  constructor(code: string, message: string) {
    super(message);
    this.code = code;
  }
}

/** The server or its store is away, and asking again later may work. */
export function isOutage(error: unknown): boolean {
  return error instanceof ApiError && ["UNREACHABLE", "STORE_UNAVAILABLE", "SHUTTING_DOWN"].includes(error.code);
}

/** `fetch`, with the token. */
export async function send(url: string, init: RequestInit = {}): Promise<Response> {
  const { token } = credentials.get();
  const response = await fetch(url, { ...init, headers: { ...authorization(), ...init.headers } }).catch(() => {
    throw new ApiError("UNREACHABLE", "Rowtrail doesn't answer. Check that it is running, and your connection.");
  });
  if (response.status === 401 && token === credentials.get().token) credentials.set({ token, refused: true });
  return response;
}

/** The reply as the server gave it, errors and all. */
export async function post<Result>(body: object, init: RequestInit = {}): Promise<Reply<Result>> {
  const headers = { "content-type": "application/json", accept: "application/json", ...init.headers };
  const response = await send(ENDPOINT, { ...init, method: "POST", headers, body: JSON.stringify(body) });
  try {
    return JSON.parse(await response.text(), keepDigits);
  } catch {
    throw new ApiError("UNREACHABLE", `The answer (status ${response.status}) was cut short, or isn't Rowtrail's.`);
  }
}

export async function request<Result, Variables>(
  operation: TypedDocumentString<Result, Variables>,
  variables: NoInfer<Variables>,
  signal?: AbortSignal,
): Promise<Result> {
  const { data, errors } = await post<Result>({ query: operation.toString(), variables }, { signal });
  const [error] = errors ?? [];
  if (error || !data) throw new ApiError(error?.extensions?.code ?? "UNEXPECTED", error?.message ?? "No answer came.");
  return data;
}

/** Throws a mutation's refusal. */
export function accepted<Payload extends { userErrors: Refusal[] }>(payload: Payload): Payload {
  const [refusal] = payload.userErrors;
  if (refusal) throw new ApiError(refusal.code, refusal.message);
  return payload;
}

/** It doesn't reconnect by itself. */
export function openSocket(connectionParams: Record<string, unknown> = authorization()): Client {
  return createClient({
    url: `${location.origin.replace(/^http/, "ws")}${ENDPOINT}`,
    connectionParams,
    jsonMessageReviver: keepDigits,
    retryAttempts: 0,
    keepAlive: 15_000,
  });
}
