import { type Client, type ClientOptions, CloseCode, createClient } from "graphql-ws";
import { BASE } from "./base.ts";
import { keepDigits } from "./json.ts";
import type { Refusal, TypedDocumentString } from "./operations.generated.ts";
import { authorization, credentials, startAfresh, thisTurn } from "./token.ts";
import { withoutFlags } from "./wording.ts";

export const ENDPOINT = "/graphql";

interface Reply<Result> {
  data?: Result | null;
  errors?: { message: string; extensions?: { code?: string } }[];
}

export class ApiError extends Error {
  readonly code: string;

  constructor(code: string, message: string) {
    super(withoutFlags(message));
    this.code = code;
  }
}

/** The server or its store is away, and asking again later may work. */
export function isOutage(error: unknown): boolean {
  return error instanceof ApiError && ["UNREACHABLE", "STORE_UNAVAILABLE", "SHUTTING_DOWN"].includes(error.code);
}

/** `fetch` of one of the server's paths, with the token or the session. */
export async function send(path: string, init: RequestInit = {}): Promise<Response> {
  const turn = thisTurn();
  const signal = AbortSignal.any(init.signal ? [turn, init.signal] : [turn]);
  const headers = { ...authorization(), ...init.headers };
  const response = await fetch(BASE + path, { ...init, headers, signal }).catch(() => {
    throw new ApiError("UNREACHABLE", "Rowtrail doesn't answer. Check that it is running, and your connection.");
  });
  // GraphiQL may have sent a token of its own, which says nothing about the page's.
  if (headers.authorization !== authorization().authorization) return response;
  const hasNoRole = response.status === 403 && (await response.clone().text()).includes('"code":"NO_ROLE"');
  if (!turn.aborted && (response.status === 401 || hasNoRole))
    startAfresh({ refused: true, ...(hasNoRole && { cause: "NO_ROLE" }) });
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

/** It doesn't reconnect by itself. If the server takes back what it was let in with, the page starts afresh. */
export function openSocket(
  params: Record<string, unknown> = authorization(),
  options?: Partial<ClientOptions>,
): Client {
  const turn = thisTurn();
  let wasLetIn = false;
  const dispose = () => void Promise.resolve(socket.dispose()).catch(() => {});
  const socket = createClient({
    url: `${location.origin.replace(/^http/, "ws")}${BASE}${ENDPOINT}`,
    connectionParams: params,
    jsonMessageReviver: keepDigits,
    retryAttempts: 0,
    keepAlive: 15_000,
    on: {
      connected() {
        wasLetIn = params.authorization === authorization().authorization;
      },
      closed(event) {
        turn.removeEventListener("abort", dispose);
        if (!wasLetIn || turn.aborted || (event as CloseEvent).code !== CloseCode.Forbidden) return;
        startAfresh({ cause: credentials.get().token === null ? "ENDED" : undefined });
      },
    },
    ...options,
  });
  turn.addEventListener("abort", dispose);
  return socket;
}
