type Listener = (pipeline: string | undefined) => void;

const listeners = new Set<Listener>();

/** Tells the open queries that a pipeline, or any, may have changed. */
export function refresh(pipeline?: string): void {
  for (const listener of listeners) listener(pipeline);
}

export function onRefresh(listener: Listener): () => void {
  listeners.add(listener);
  return () => listeners.delete(listener);
}
