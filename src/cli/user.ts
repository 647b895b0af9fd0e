import { userInfo } from "node:os";

function accountName(): string {
  try {
    return userInfo().username;
  } catch {
    // A container may run as a number that has no account.
    return `uid ${process.getuid?.()}`;
  }
}

/** Who the log says did it. The prefix tells a person at a terminal from a token of the same name. */
export function userName(): string {
  return `cli:${accountName()}`;
}
