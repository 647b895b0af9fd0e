// Sessions as the store keeps them. Times are the store's, so servers needn't agree on theirs.
import { hash, hkdfSync, randomBytes } from "node:crypto";
import DataLoader from "dataloader";
import type { Db } from "../../store/index.js";
import type { Claims } from "./people.js";

export interface Secrets {
  /** The provider and the client that it is with. */
  client: string;
  claims: Claims;
  refreshToken?: string;
}

interface StoredSession {
  hash: Buffer;
  sealed: string;
  ageSeconds: number;
  uncheckedSeconds: number;
}

const hashOf = (cookie: string) => hash("sha256", cookie, "buffer");
const keyOf = (cookie: string) => new Uint8Array(hkdfSync("sha256", cookie, "", "rowtrail session", 32));

async function seal(cookie: string, secrets: Secrets): Promise<string> {
  const { CompactEncrypt } = await import("jose");
  const text = Buffer.from(JSON.stringify(secrets));
  return new CompactEncrypt(text).setProtectedHeader({ alg: "dir", enc: "A256GCM" }).encrypt(keyOf(cookie));
}

async function unseal(cookie: string, row: { sealed: string } | undefined): Promise<Secrets | undefined> {
  if (!row) return undefined;
  const { compactDecrypt } = await import("jose");
  const opened = await compactDecrypt(row.sealed, keyOf(cookie)).catch(() => undefined);
  return opened && JSON.parse(Buffer.from(opened.plaintext).toString());
}

export function createSessionStore(db: Db) {
  const span = (seconds: number) => db`make_interval(secs => ${seconds}::float8)`;
  // All open connections are looked at together, with one statement.
  const rows = new DataLoader(
    async (hashes: readonly string[]) => {
      const found = await db<StoredSession[]>`
        select hash, sealed, extract(epoch from now() - started_at)::float8 as "ageSeconds",
          extract(epoch from now() - checked_at)::float8 as "uncheckedSeconds"
        from unnest(${hashes as string[]}::text[]) as wanted(hex) join rowtrail.sessions on hash = decode(hex, 'hex')
        where expires_at > now()`;
      const byHash = new Map(found.map((row) => [row.hash.toString("hex"), row]));
      return hashes.map((hex) => byHash.get(hex));
    },
    { cache: false },
  );
  return {
    /** Gives the cookie. */
    async add(secrets: Secrets, seconds: number): Promise<string> {
      const cookie = randomBytes(32).toString("base64url");
      await db`delete from rowtrail.sessions where expires_at <= now()`;
      await db`
        insert into rowtrail.sessions (hash, sealed, started_at, expires_at, checked_at)
        values (${hashOf(cookie)}, ${await seal(cookie, secrets)}, now(), now() + ${span(seconds)}, now())`;
      return cookie;
    },
    async read(cookie: string) {
      const row = await rows.load(hashOf(cookie).toString("hex"));
      const secrets = await unseal(cookie, row);
      return row && secrets && { ...secrets, ageSeconds: row.ageSeconds, uncheckedSeconds: row.uncheckedSeconds };
    },
    /** A refresh token may be good for one use, so only whoever gets the secrets here may ask the provider. */
    async claim(cookie: string, dueSeconds: number, seconds: number): Promise<Secrets | undefined> {
      const [row] = await db<{ sealed: string }[]>`
        update rowtrail.sessions set claimed_until = now() + ${span(seconds)}
        where hash = ${hashOf(cookie)} and checked_at <= now() - ${span(dueSeconds)}
          and (claimed_until is null or claimed_until <= now())
        returning sealed`;
      return unseal(cookie, row);
    },
    /** Ends a claim: as checked, or to be tried again after some seconds. */
    async release(cookie: string, secrets: Secrets, retrySeconds?: number): Promise<void> {
      await db`
        update rowtrail.sessions set sealed = ${await seal(cookie, secrets)},
          ${retrySeconds === undefined ? db`checked_at = now(), claimed_until = null` : db`claimed_until = now() + ${span(retrySeconds)}`}
        where hash = ${hashOf(cookie)}`;
    },
    async remove(cookie: string): Promise<Secrets | undefined> {
      const [row] = await db<{ sealed: string }[]>`
        delete from rowtrail.sessions where hash = ${hashOf(cookie)} returning sealed`;
      return unseal(cookie, row);
    },
  };
}

export type SessionStore = ReturnType<typeof createSessionStore>;
