/** Like `Promise.all`, but even a failure waits for the others, so that none goes on after its transaction has ended. */
export async function allOf<T>(promises: readonly Promise<T>[]): Promise<T[]> {
  const all = Promise.all(promises);
  await all.catch(() => Promise.allSettled(promises));
  return all;
}
