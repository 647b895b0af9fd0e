/** Runs work one piece at a time, so that what is read later is never published earlier. */
export function createTurns(read: () => Promise<void>, onError: (error: unknown) => void) {
  let last: Promise<unknown> = Promise.resolve();
  let due = false;
  function take<T>(work: () => Promise<T>): Promise<T> {
    const done = last.then(work);
    last = done.catch(() => {});
    return done;
  }
  return {
    take,
    /** Makes sure that `read` starts once more after now. Many calls may share that one time. */
    wake(): void {
      if (due) return;
      due = true;
      take(() => {
        due = false;
        return read();
      }).catch(onError);
    },
  };
}
