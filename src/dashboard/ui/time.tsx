import { createStore, useStore } from "../client/store.ts";
import { formatRelative, formatTime } from "./format.ts";

const ticks = createStore(0);
setInterval(() => ticks.set(ticks.get() + 1), 15_000);

export function Time({ at }: { at: string }) {
  return (
    <time dateTime={at} title={at}>
      {formatTime(at)}
    </time>
  );
}

export function RelativeTime({ at }: { at: string }) {
  useStore(ticks);
  return (
    <time dateTime={at} title={formatTime(at)}>
      {formatRelative(Date.parse(at), Date.now())}
    </time>
  );
}
