import { useEffect } from "react";
import { createStore, useStore } from "../client/store.ts";
import { usePlace } from "../shell/router.tsx";
import { Button } from "./button.tsx";
import { Icon } from "./icon.tsx";

interface Toast {
  id: number;
  text: string;
  failed: boolean;
}

const toasts = createStore<Toast[]>([]);
let lastId = 0;

const dismiss = (id: number) => toasts.set(toasts.get().filter((each) => each.id !== id));

export const clearToasts = () => toasts.set([]);

export const dismissFailures = () => toasts.set(toasts.get().filter(({ failed }) => !failed));

/** A failure stays until it is dismissed, something else is tried, or the reader goes to another view. */
export function toast(text: string, { failed = false } = {}): void {
  const id = ++lastId;
  toasts.set([...toasts.get().slice(-2), { id, text, failed }]);
  if (!failed) setTimeout(() => dismiss(id), 5_000);
}

export function Toasts() {
  const { path } = usePlace();
  // biome-ignore lint/correctness/useExhaustiveDependencies: it is for each change of the path
  useEffect(() => dismissFailures, [path]);
  return (
    <div className="toasts" role="status">
      {useStore(toasts).map(({ id, text, failed }) => (
        <div key={id} className={`toast ${failed ? "bad" : "good"}`}>
          <Icon name={failed ? "failed" : "done"} />
          <p>{text}</p>
          <Button tone="quiet" icon="close" label="Dismiss" onClick={() => dismiss(id)} />
        </div>
      ))}
    </div>
  );
}
