/** Starts work once there is room for it, in the order asked. It gives up waiting when the signal aborts. */
export type Queue = <T>(signal: AbortSignal, work: () => Promise<T>) => Promise<T>;

export function createQueue(width: number): Queue {
  const waiting = new Set<() => void>();
  let running = 0;
  function turn(signal: AbortSignal): Promise<void> {
    return new Promise((resolve, reject) => {
      function start(): void {
        waiting.delete(start);
        signal.removeEventListener("abort", leave);
        running++;
        resolve();
      }
      function leave(): void {
        waiting.delete(start);
        reject(signal.reason);
      }
      signal.throwIfAborted();
      if (running < width) return start();
      waiting.add(start);
      signal.addEventListener("abort", leave, { once: true });
    });
  }
  return async (signal, work) => {
    await turn(signal);
    try {
      return await work();
    } finally {
      running--;
      const [next] = waiting;
      next?.();
    }
  };
}
