import * as z from "zod";
import { httpUrl } from "./parts.js";
import { NOTICE_FORMATS, NOTICES, type Notify } from "./types.js";

const SECONDS_IN: Record<string, number> = { s: 1, m: 60, h: 3600, d: 86_400 };
const AMOUNT = /(\d{1,6}(?:\.\d+)?) ?(s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:ours?)?|d(?:ays?)?) ?/g;
const DURATION_ADVICE = "must be a length of time with its unit, such as 90s, 30m, 1h30m or 2d";

const seconds = z
  .string()
  .regex(new RegExp(`^(?:${AMOUNT.source})+$`), DURATION_ADVICE)
  .transform((text) =>
    [...text.matchAll(AMOUNT)].reduce(
      (sum, [, count, unit = ""]) => sum + Number(count) * (SECONDS_IN[unit.charAt(0)] ?? 0),
      0,
    ),
  )
  .refine((sum) => sum >= 1, "must be at least 1s");

/** Standard Webhooks asks for 24 bytes or more. Its libraries also take a secret without the prefix. */
const secret = z
  .string()
  .trim()
  .regex(
    /^(whsec_)?([A-Za-z0-9+/]{4}){8,}([A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?$/,
    "must be whsec_ and at least 24 bytes in base64. Make one with `echo whsec_$(openssl rand -base64 32)`",
  );

function formatOf(webhook: string): Notify["format"] {
  const { hostname, pathname } = new URL(webhook);
  // Slack's other addresses start workflows, which take plain members.
  if (/^hooks\.slack(-gov)?\.com$/.test(hostname) && pathname.startsWith("/services/")) return "slack";
  return /\.(webhook\.office|logic\.azure|api\.powerplatform)\.com$/.test(hostname) ? "teams" : "json";
}

export const notifySchema = z
  .strictObject({
    webhook: httpUrl.describe("The URL to post to. A user and password in it become Basic authentication."),
    on: z
      .array(z.enum(NOTICES))
      .optional()
      .describe("What to send. A list must have `stale` if there is a `staleAfter`, and only then. Default: all."),
    secret: secret.optional().describe("Signs each call, as Standard Webhooks specifies."),
    staleAfter: seconds
      .optional()
      .describe("Send `stale` after this long without a success, such as `90s`, `1h30m` or `2d`."),
    format: z
      .enum(NOTICE_FORMATS)
      .optional()
      .describe("The shape of the message. Default: slack or teams for their addresses, else json."),
  })
  .superRefine(({ on, staleAfter }, context) => {
    if (!on || on.includes("stale") === (staleAfter !== undefined)) return;
    const message = on.includes("stale")
      ? "has stale, which needs a limit. Add one, such as staleAfter: 2h"
      : "lacks stale, so staleAfter would do nothing. Add stale, or remove staleAfter";
    context.addIssue({ code: "custom", path: ["on"], message });
  })
  .transform(
    ({ on = [...NOTICES], format, staleAfter, ...rest }): Notify => ({
      ...rest,
      on,
      format: format ?? formatOf(rest.webhook),
      staleAfterSeconds: staleAfter,
    }),
  );
