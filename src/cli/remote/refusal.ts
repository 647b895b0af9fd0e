import * as z from "zod";
import { VERSION_HEADER } from "../../app/index.js";
import { RowtrailError, version } from "../../base/index.js";

const LONGEST_BODY = 100_000;
const refusal = z.object({
  errors: z.array(z.object({ message: z.string(), extensions: z.object({ code: z.string() }) })),
});

/** A small body as JSON. Undefined for any other, such as a proxy's page. */
export async function smallJson(response: Response): Promise<unknown> {
  let text = "";
  try {
    for await (const piece of response.body?.pipeThrough(new TextDecoderStream()) ?? []) {
      text += piece;
      if (text.length > LONGEST_BODY) return undefined;
    }
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** While a server restarts, its proxy may answer anything, so this counts as a passing fault. */
export function notRowtrail(address: string, { status }: Response): RowtrailError {
  const advice =
    status >= 500
      ? 'Check that "rowtrail serve" runs behind it.'
      : `Check the address, with any path that a proxy adds, and that the server has version ${version}.`;
  const message = `${address} answered with status ${status}, and not as a Rowtrail server does. ${advice}`;
  return new RowtrailError("SERVER_AWAY", message, { transient: true });
}

/** Why a response is no answer. */
export async function refusalIn(address: string, response: Response): Promise<RowtrailError> {
  const [error] = refusal.safeParse(await smallJson(response)).data?.errors ?? [];
  if (!error) return notRowtrail(address, response);
  const { code } = error.extensions;
  if (code === "METHOD_NOT_ALLOWED" && !response.headers.has(VERSION_HEADER))
    return new RowtrailError("WRONG_VERSION", `${address} is too old to take commands. Upgrade it to ${version}.`);
  return new RowtrailError(code, error.message, { transient: response.status === 503 });
}
