import { openSocket, post } from "../client/request.ts";

const RETRY_MILLISECONDS = 5_000;
const OWNER = "rowtrail.graphiqlOwner";

/** A result would stay on screen until the next request, so an idle socket waits to hear that access has ended. */
export function watchAccess(): () => void {
  let timer: ReturnType<typeof setTimeout> | undefined;
  let stopped = false;
  let socket = connect();
  function connect() {
    return openSocket(undefined, {
      lazy: false,
      onNonLazyError() {
        if (stopped) return;
        // Behind a proxy without WebSockets, this is what finds out.
        post({ query: "{ __typename }" }).catch(() => {});
        timer = setTimeout(() => {
          socket = connect();
        }, RETRY_MILLISECONDS);
      },
    });
  }
  return () => {
    stopped = true;
    clearTimeout(timer);
    Promise.resolve(socket.dispose()).catch(() => {});
  };
}

/** GraphiQL keeps queries and their variables, which may hold keys. One person's are not for the next. */
export function forgetOthersQueries(viewerId: string): void {
  if ((localStorage.getItem(OWNER) ?? viewerId) !== viewerId)
    for (const key of Object.keys(localStorage)) if (key.startsWith("graphiql:")) localStorage.removeItem(key);
  localStorage.setItem(OWNER, viewerId);
}
