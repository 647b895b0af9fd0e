import { renameSync, utimesSync } from "node:fs";
import { expect, it } from "vitest";
import { claimDraft, discard } from "../../../src/connectors/files/claim.js";
import { fileWith, signal } from "./support.js";

it("takes the draft of a writer that has stalled, which then has nothing to rename", async () => {
  const target = fileWith("t.csv");
  const stalled = await claimDraft(target, 0o600, signal);
  utimesSync(stalled.path, 1000, 1000);
  const next = await claimDraft(target, 0o600, signal);
  expect(() => renameSync(stalled.path, target)).toThrow("ENOENT");
  await Promise.all([stalled, next].map(discard));
});

it("waits for a writer that is at work", async () => {
  const target = fileWith("t.csv");
  const working = await claimDraft(target, 0o600, signal);
  await expect(claimDraft(target, 0o600, AbortSignal.timeout(50))).rejects.toThrow("timeout");
  await discard(working);
});
