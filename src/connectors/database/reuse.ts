// A run asks a few things about each of its tables, and a login costs more than most of them.
import { AsyncLocalStorage } from "node:async_hooks";
import type { Database, Session } from "./types.js";

const scopes = new AsyncLocalStorage<{ idle: Map<string, Session[]>; ended: boolean }>();

/**
 * Within `work`, sources and destinations of databases hand their connections on from one call to the next. Each call
 * still has a transaction of its own, and one that writes has its own connection. All are closed when `work` ends.
 */
export async function sharingConnections<T>(work: () => Promise<T>): Promise<T> {
  const scope = { idle: new Map<string, Session[]>(), ended: false };
  try {
    return await scopes.run(scope, work);
  } finally {
    scope.ended = true;
    await Promise.all([...scope.idle.values()].flatMap((idle) => idle.splice(0)).map((session) => session.close()));
  }
}

export function reusing(database: Database): Database {
  const connect: Database["connect"] = async (mode, onWait) => {
    const scope = scopes.getStore();
    if (!scope || mode !== "read") return database.connect(mode, onWait);
    // The name stands for the user and the other settings.
    const key = JSON.stringify([database.name, database.address]);
    const idle = scope.idle.get(key) ?? [];
    scope.idle.set(key, idle);
    const earlier = idle.pop();
    // The server may have ended it in the meantime.
    const resumed = await earlier?.begin(onWait).then(() => earlier, earlier.close);
    const session = resumed || (await database.connect(mode, onWait));
    async function release(): Promise<void> {
      const rested = await session.rollback().then(
        () => true,
        () => false,
      );
      if (rested && !scope?.ended) idle.push(session);
      else await session.close();
    }
    return { ...session, release };
  };
  return { ...database, connect };
}
