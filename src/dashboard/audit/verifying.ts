import { useEffect, useRef, useState } from "react";
import { type Verified, Verify } from "../client/operations.generated.ts";
import { request } from "../client/request.ts";
import type { Heads } from "./heads.ts";

/** `against` is the earlier head that the log was checked for. An error says nothing about the log. */
export type Finding = (Verified & { against?: string }) | { error: string };

/** Verifies one log after another, until it is stopped or the page is left. */
export function useVerifying() {
  const [findings, setFindings] = useState<ReadonlyMap<string, Finding>>(new Map());
  const [working, setWorking] = useState<string>();
  const running = useRef<AbortController>(undefined);
  function stop(): void {
    running.current?.abort();
    setWorking(undefined);
  }
  useEffect(() => () => running.current?.abort(), []);

  async function verify(name: string, heads: Heads, signal: AbortSignal): Promise<void> {
    const note = (of: string, finding: Finding) => setFindings((known) => new Map(known).set(of, finding));
    const against = heads.get(name);
    setWorking(name);
    try {
      const { tables, ...own } = (await request(Verify, { pipeline: name, head: against }, signal)).verify;
      note(name, { ...own, against });
      for (const table of tables) {
        // A request takes one head, and each table has its own.
        if (table.intact && heads.has(table.pipeline.name) && !signal.aborted)
          await verify(table.pipeline.name, heads, signal);
        else if (!signal.aborted) note(table.pipeline.name, table);
      }
    } catch (error) {
      if (!signal.aborted) note(name, { error: error instanceof Error ? error.message : String(error) });
    }
  }

  function clear(): void {
    stop();
    setFindings(new Map());
  }

  async function start(names: readonly string[], heads: Heads): Promise<void> {
    clear();
    running.current = new AbortController();
    const { signal } = running.current;
    for (const name of names) if (!signal.aborted) await verify(name, heads, signal);
    if (!signal.aborted) setWorking(undefined);
  }

  return { findings, working, start, stop, clear };
}
