import { getEventListeners } from "node:events";
import { expect, test } from "vitest";
import { withOwnSignal } from "../../src/worker/context.js";

test("work hears that the worker stops, and leaves nothing on the worker's signal", async () => {
  const worker = new AbortController();
  const members = Reflect.ownKeys(worker.signal);
  await withOwnSignal(worker.signal, async (own) => AbortSignal.any([own]));
  expect(Reflect.ownKeys(worker.signal)).toEqual(members);
  expect(getEventListeners(worker.signal, "abort")).toEqual([]);
  const heard = await withOwnSignal(worker.signal, async (own) => {
    worker.abort("stopped");
    return own.reason;
  });
  expect([heard, await withOwnSignal(worker.signal, async (own) => own.reason)]).toEqual(["stopped", "stopped"]);
});
