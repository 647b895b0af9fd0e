// The token that a command sends: ROWTRAIL_TOKEN, or else what `rowtrail login` kept for the server.
import { codeOf, messageOf, RowtrailError, rememberSecret } from "../../base/index.js";
import { badUsage } from "../exit.js";
import { renew } from "./provider.js";
import { readSaved, save, whileLocked } from "./saved.js";

export interface Bearer {
  /** With a token that was refused, it gives another if it can. */
  token(refused?: string): Promise<string | undefined>;
  /** Says what to do about a server's refusal. */
  refused(token: string | undefined, refusal: RowtrailError): RowtrailError;
}

const unauthenticated = (message: string) => new RowtrailError("UNAUTHENTICATED", message);

/** A token that someone gave. `from` says how. */
export function givenBearer(server: string, given: string, from: string): Bearer {
  const token = given.trim();
  rememberSecret(token);
  if (!/^[!-~]+$/.test(token)) throw badUsage(`${from} isn't a token, which is ASCII without spaces.`);
  return {
    token: async () => token,
    refused: (_token, { message }) => unauthenticated(`${from} was refused by ${server}. ${message}`),
  };
}

function savedBearer(server: string): Bearer {
  const login = `rowtrail login --server ${server}`;
  async function renewed(stale: string): Promise<string | undefined> {
    const saved = await readSaved(server);
    // Another command may have renewed it meanwhile.
    if (saved?.token !== stale || !saved.signOn?.refreshToken) return saved?.token;
    const next = await renew(server, saved.signOn, saved.signOn.refreshToken);
    await save(next);
    return next.token;
  }
  return {
    async token(refused) {
      const saved = await readSaved(server);
      if (!saved?.signOn?.refreshToken) return saved?.token;
      const { token, signOn } = saved;
      if (token !== refused && Date.now() < (signOn.renewAt ?? Number.POSITIVE_INFINITY)) return token;
      return whileLocked(server, () => renewed(token)).catch((error) => {
        if (codeOf(error) === "UNAUTHENTICATED") throw unauthenticated(`${messageOf(error)} Run: ${login}`);
        // It may well outlast the provider's fault.
        if (token !== refused) return token;
        throw error;
      });
    },
    refused: (token, { message }) =>
      unauthenticated(
        token === undefined
          ? `${server} needs a token. Put one in ROWTRAIL_TOKEN, or run: ${login}`
          : `Your sign-in was refused by ${server}. ${message} Run: ${login}`,
      ),
  };
}

export function bearerFor(server: string): Bearer {
  const { ROWTRAIL_TOKEN: token } = process.env;
  return token ? givenBearer(server, token, "ROWTRAIL_TOKEN") : savedBearer(server);
}
