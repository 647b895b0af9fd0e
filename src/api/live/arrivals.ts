import type { PipelineEvent } from "../../audit/index.js";
import { totalChanges } from "../../rows/index.js";

/** Wakes those who follow deliveries. They read the store themselves, so nothing waits here for a slow one. */
export function createArrivalBell() {
  /** Each follower, with how to wake it while it waits. */
  const followers = new Set<{ wake(): void }>();
  let newest = 0;
  return {
    followers,
    hear(event: PipelineEvent): void {
      if ((event.type !== "Delivered" && event.type !== "DiffRecorded") || totalChanges(event.data.stats) === 0) return;
      newest = event.position;
      for (const { wake } of followers) wake();
    },
    /** Gives a function that waits until changes have arrived after a position, or the signal aborts. */
    follow(signal: AbortSignal): (position: number) => Promise<void> {
      const follower = { wake() {} };
      const leave = () => {
        followers.delete(follower);
        follower.wake();
      };
      if (!signal.aborted) followers.add(follower);
      signal.addEventListener("abort", leave, { once: true });
      return async (position) => {
        while (newest <= position && !signal.aborted) {
          await new Promise<void>((resolve) => {
            follower.wake = resolve;
          });
        }
      };
    },
  };
}
