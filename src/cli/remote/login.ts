// The commands login and logout.
import * as z from "zod";
import { askViewer } from "../../app/index.js";
import { codeOf, messageOf, visible } from "../../base/index.js";
import { canAsk, secretLine } from "../confirm.js";
import { badUsage, warn } from "../exit.js";
import { type CommonOptions, serverOf } from "../options.js";
import { note, print, printJson } from "../output.js";
import { request, requirePrivate, serverAddress } from "./address.js";
import { revoke, signIn } from "./provider.js";
import { notRowtrail, smallJson } from "./refusal.js";
import { forget, readSaved, type Saved, save } from "./saved.js";
import { givenBearer } from "./tokens.js";
import { openRemote } from "./way.js";

const TIMEOUT_MS = 30_000;

const waysIn = z.object({
  required: z.boolean(),
  tokens: z.boolean(),
  oidc: z
    .object({
      issuer: z.url({ protocol: /^https?$/ }),
      audience: z.string().nullable(),
      scopes: z.array(z.string()),
      cliClientId: z.string().nullable(),
      parameters: z.record(z.string(), z.string()),
    })
    .nullable(),
});

function addressIn(options: CommonOptions): string {
  const server = serverOf(options);
  if (server === undefined) throw badUsage("Name the server with --server URL, or in ROWTRAIL_URL.");
  return serverAddress(server);
}

async function askWaysIn(server: string): Promise<z.output<typeof waysIn>> {
  const response = await request(server, "/auth/config", { signal: AbortSignal.timeout(TIMEOUT_MS) });
  const { data } = waysIn.safeParse(await smallJson(response));
  if (data) return data;
  throw notRowtrail(server, response);
}

async function credentials(server: string, { oidc, tokens }: z.output<typeof waysIn>, wantsToken = false) {
  if (oidc?.cliClientId && oidc.audience && !wantsToken) {
    const { issuer, cliClientId: clientId, parameters, scopes } = oidc;
    return signIn(server, { issuer, clientId, parameters }, scopes, (url, code) =>
      note(`To sign in, open ${visible(url)} and confirm the code ${visible(code)}`),
    );
  }
  if (!tokens && !wantsToken)
    throw badUsage(`${server} can't sign the command line in until it has api.oidc.cliClientId and api.oidc.audience.`);
  const token = (await secretLine(`Token for ${server}: `)).trim();
  if (token === "") throw badUsage(canAsk() ? "No token was given." : "Give the token on standard input.");
  return { server, token };
}

/** Ends a sign-in at its provider too. */
async function end(saved: Saved | undefined): Promise<void> {
  if (!saved?.signOn?.refreshToken) return;
  await revoke(saved.signOn, saved.signOn.refreshToken).catch((error) =>
    warn(`The provider wasn't told, so end the sign-in there. ${messageOf(error)}`),
  );
}

export async function login(options: CommonOptions & { token?: boolean }): Promise<void> {
  const server = addressIn(options);
  requirePrivate(server);
  const ways = await askWaysIn(server);
  if (!ways.required) return options.json ? printJson({ server, name: null }) : print(`${server} needs no sign-in.`);
  const saved: Saved = await credentials(server, ways, options.token);
  const way = openRemote(server, () => givenBearer(server, saved.token, saved.signOn ? "The sign-in" : "That"));
  const viewer = await way
    .open(askViewer, {}, async (answer) => answer, {})
    .catch(async (error) => {
      await end(saved);
      throw error;
    });
  await save(saved);
  if (saved.signOn && !saved.signOn.refreshToken)
    warn("The provider gave no refresh token, so this lasts only as long as its access token.");
  if (process.env.ROWTRAIL_TOKEN) warn("ROWTRAIL_TOKEN is set, and is used instead for as long as it is.");
  if (options.json) return printJson({ server, ...viewer });
  await print(`Signed in to ${server} as ${visible(viewer.name)}, with the role ${visible(viewer.role)}.`);
}

export async function logout(options: CommonOptions): Promise<void> {
  const server = addressIn(options);
  const saved = await readSaved(server).catch((error): Saved => {
    if (codeOf(error) === "BAD_CREDENTIALS") return { server, token: "" };
    throw error;
  });
  await forget(server);
  await end(saved);
  if (options.json) return printJson({ server, signedOut: saved !== undefined });
  await print(saved ? `Signed out of ${server}.` : `You aren't signed in to ${server}.`);
}
