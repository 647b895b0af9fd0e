// Finds the server, and the kind of encryption, that libpq would settle on.
import type { Socket } from "node:net";
import postgres from "postgres";
import { codeOf } from "../../base/index.js";
import { type Encryption, encryptionsOf, isForEncryption } from "./encryption.js";
import { type Parameters, urlOf } from "./parameters.js";
import { KEEP_ALIVE_SECONDS, nameOf, openSocket, type Place, poolAt } from "./socket.js";

export type DriverOptions = postgres.Options<Record<string, postgres.PostgresType>>;

export interface Connected {
  /** Its only connection is reserved as `sql`. */
  pool: postgres.Sql;
  sql: postgres.ReservedSql;
  /** Its options have all the hosts, and the encryption that worked. */
  place: Place;
  socket: Socket;
  encrypted: boolean;
}

/** Server settings that the caller sets for each transaction, where a pooler neither refuses them nor hands them on. */
export const PER_TRANSACTION = ["search_path", "lock_timeout", "statement_timeout"];

export const literal = (text: string) => `E'${text.replace(/['\\]/g, "$&$&")}'`;

const isOurs = (name: string) =>
  isForEncryption(name) || [...PER_TRANSACTION, "target_session_attrs", "load_balance_hosts"].includes(name);

function placesOf(parameters: Parameters, driver: DriverOptions): Place[] {
  const seconds = parameters.get("connect_timeout");
  const { options } = postgres(urlOf(new Map([...parameters].filter(([name]) => !isOurs(name)))), {
    ...driver,
    ...(seconds && { connect_timeout: Number(seconds) }),
    keep_alive: KEEP_ALIVE_SECONDS,
    connection: { application_name: "rowtrail" },
    // Without a value the driver would read the environment's, and it refuses "any".
    target_session_attrs: "primary",
  });
  options.target_session_attrs = null;
  const places = options.host.map((host, at) => ({ options, host, port: options.port[at] ?? 5432 }));
  if (parameters.get("load_balance_hosts") !== "random") return places;
  const drawn = new Map(places.map((place) => [place, Math.random()]));
  return places.sort((a, b) => Number(drawn.get(a)) - Number(drawn.get(b)));
}

const ACCEPTS_TLS = "S".charCodeAt(0);

async function connectWith(at: Place, ssl: Encryption): Promise<Connected> {
  const place = { ...at, options: { ...at.options, ssl } };
  let socket: Socket | undefined;
  let encrypted = ssl !== false;
  const pool = poolAt(place, {
    socket() {
      socket = openSocket(place);
      return ssl === "prefer" ? socket.once("data", ([answer]) => (encrypted = answer === ACCEPTS_TLS)) : socket;
    },
  });
  try {
    const sql = await pool.reserve();
    if (!socket) throw new Error("the driver connected without a socket");
    return { pool, sql, place, socket, encrypted };
  } catch (error) {
    await pool.end({ timeout: 0 });
    throw error;
  }
}

const UNREACHABLE =
  /^(CONNECT|ECONNREFUSED|ETIMEDOUT|ENOTFOUND|ENOENT|EAI_AGAIN|EADDRNOTAVAIL|E(HOST|NET)(UNREACH|DOWN))/;
/** pg_hba.conf has no line for such a connection. */
const NOT_THIS_WAY = "28000";
/** A pooler that insists on TLS has no code of its own for that. */
const wantsTls = (error: unknown) => codeOf(error) === NOT_THIS_WAY || codeOf(error) === "08P01";

/** A server that is away, or that refuses a password, would do no better the other way. */
function mayBeDueTo(ssl: Encryption, error: unknown): boolean {
  if (!ssl) return wantsTls(error);
  return error instanceof postgres.PostgresError ? error.code === NOT_THIS_WAY : !UNREACHABLE.test(codeOf(error) ?? "");
}

async function connectTo(place: Place, [first = false, second]: Encryption[]): Promise<Connected> {
  try {
    return await connectWith(place, first);
  } catch (error) {
    if (second === undefined || !mayBeDueTo(first, error)) throw error;
    return connectWith(place, second).catch((later: unknown) => {
      // Where the server insists on one way, what went wrong that way is the cause.
      const [encrypted, plain] = first ? [error, later] : [later, error];
      if (codeOf(encrypted) === "SSL_NOT_SUPPORTED") throw plain;
      throw wantsTls(plain) ? encrypted : later;
    });
  }
}

/** Asked here because the driver takes a standby for read-write, going by default_transaction_read_only alone. */
async function isWanted({ sql }: Connected, wanted: string): Promise<boolean> {
  if (wanted === "any") return true;
  const [kinds] = await sql`
    select case when pg_is_in_recovery() then 'standby' else 'primary' end,
      case current_setting('transaction_read_only') when 'on' then 'read-only' else 'read-write' end`
    .simple()
    .values();
  return kinds?.includes(wanted) ?? false;
}

/**
 * Connects to the first host that is of the kind in `target_session_attrs`. `watch` gets each connection before
 * anything is asked of it. It throws the driver's own errors.
 */
export async function connectFirst(
  parameters: Parameters,
  driver: DriverOptions,
  watch: (connected: Connected) => void,
): Promise<Connected> {
  const places = placesOf(parameters, driver);
  const encryptions = places[0]?.options.path ? [] : encryptionsOf(parameters);
  const attributes = parameters.get("target_session_attrs") ?? "any";
  let failure: unknown;
  for (const wanted of attributes === "prefer-standby" ? ["standby", "any"] : [attributes]) {
    for (const place of places) {
      let connected: Connected | undefined;
      try {
        connected = await connectTo(place, encryptions);
        watch(connected);
        if (await isWanted(connected, wanted)) return connected;
        failure = Object.assign(new Error(`${nameOf(place)} isn't a ${wanted} server`), { code: "CONNECT_UNWANTED" });
      } catch (error) {
        failure = error;
      }
      await connected?.pool.end({ timeout: 0 });
    }
  }
  throw failure;
}
