import * as z from "zod";
import { httpUrl } from "../../config/index.js";
import { ExactNumber, isJsonObject } from "../../rows/index.js";

export const JSON_TYPE = "application/json";
export const FORM_TYPE = "application/x-www-form-urlencoded";

const text = z.string().min(1);
export const unused = z.unknown().optional().describe("Accepted for V1 files; has no effect.");
const headerText = z.string().regex(/^[\t\x20-\x7e]*$/, "must be plain ASCII text on one line");
export const headers = z.record(z.string().regex(/^[\w!#$%&'*+.^`|~-]+$/, "isn't a valid header name"), headerText);
const parameter = z.union([z.string(), z.number(), z.boolean(), z.instanceof(ExactNumber), z.null()]);
export const mark = parameter.optional();
export const parameters = z.record(z.string(), z.union([parameter, z.array(parameter)]));

function isEncoding(name: string): boolean {
  try {
    return Boolean(new TextDecoder(name));
  } catch {
    return false;
  }
}

const oauth2Settings = z.strictObject({
  flow: z.literal("client_credentials").optional().describe("The only flow that needs no person."),
  token_url: httpUrl.describe("Where to fetch a token: before a read, and after a 401."),
  token_body: parameters
    .default({})
    .describe("Form fields beside `grant_type`, such as `client_id`, `client_secret` and `scope`."),
  token_path: text.default("access_token").describe("Dotted path to the token in the answer."),
  clientAuthentication: z
    .enum(["body", "basic"])
    .default("body")
    .describe("Where `client_id` and `client_secret` go. `basic` is the Authorization header."),
  authorization_url: unused,
  valid_to_path: unused,
});

const NEEDS = { basic: ["basic_user", "basic_pass"], bearer: ["bearer_token"], oauth2: ["oauth2_settings"] } as const;

const authentication = z
  .strictObject({
    basic: z.boolean().default(false).describe("Use HTTP Basic authentication."),
    basic_user: z.string().nullish().describe("Its user."),
    basic_pass: z.string().nullish().describe("Its password."),
    bearer: z.boolean().default(false).describe("Send a fixed token."),
    bearer_token: z.string().trim().min(1).pipe(headerText).nullish().describe("That token."),
    bearer_prefix: headerText.default("Bearer").describe("The word before it in the Authorization header."),
    oauth2: z.boolean().default(false).describe("Fetch a token with OAuth2's client credentials flow."),
    oauth2_settings: oauth2Settings.nullish().describe("How to fetch it."),
  })
  .superRefine((settings, context) => {
    const [method, ...others] = (["basic", "bearer", "oauth2"] as const).filter((name) => settings[name]);
    if (!method || others.length > 0) {
      return context.addIssue("needs exactly one of basic, bearer and oauth2 set to true");
    }
    for (const key of NEEDS[method]) {
      if (settings[key] == null) context.addIssue(`needs ${key}, since ${method} is true`);
    }
  });

export const settleSeconds = z
  .number()
  .min(0)
  .max(86_400)
  .optional()
  .describe(
    "How long an unanswered write may still take effect, and a list may lag behind a write. Default: 60, or timeoutSeconds if that is more.",
  );

export function settleSecondsOf(settings: { settleSeconds?: number; timeoutSeconds?: number }): number {
  return settings.settleSeconds ?? Math.max(60, settings.timeoutSeconds ?? 0);
}

export const connectionSchema = z.strictObject({
  settings: z.strictObject({
    base_url: httpUrl.describe("What each path is appended to. Credentials and headers are sent to its origin only."),
    authentication: authentication.nullish().describe("Set exactly one of `basic`, `bearer` and `oauth2` to true."),
    headers: headers.default({}).describe("Sent with every request, such as an API key."),
    ignore_certificates: z
      .boolean()
      .default(false)
      .describe("Accept any TLS certificate. Better, name your authority's in `NODE_EXTRA_CA_CERTS`."),
    timeoutSeconds: z
      .number()
      .positive()
      .max(3_600)
      .optional()
      .describe("How long the API may be silent. When it is set, a silent request is tried again. Default: 55."),
    encoding: text
      .refine(isEncoding, "isn't a known encoding, such as windows-1252")
      .optional()
      .describe(
        "The answers' encoding, unless they have a byte-order mark. Default: the charset that they name, or utf-8.",
      ),
    retries: z.int().min(0).max(10).default(3).describe("Further tries of a request after a temporary fault."),
    maxRetryAfterSeconds: z
      .int()
      .min(0)
      .max(86_400)
      .default(300)
      .describe("The longest wait that the API may ask for. A longer one fails the run."),
    maxResponseMegabytes: z.int().min(1).max(256).default(32).describe("The largest answer, once decompressed."),
    requestsPerSecond: z.number().positive().optional().describe("The most requests to send in a second."),
    settleSeconds,
    idempotencyHeader: z
      .union([z.string().regex(/^[\w-]+$/, "isn't a valid header name"), z.literal(false)])
      .default("Idempotency-Key")
      .describe("The header that names each create, for an API that drops a repeated one. `false` sends none."),
    soft_delete: z.boolean().default(false).describe("As a destination, mark rows instead of deleting them."),
    deleted_field: text.default("deleted").describe("The member that holds the mark."),
    deleted_value: mark.describe("The mark. Default: true."),
    active_value: mark.describe(
      "What a row that returns gets there. Default: the opposite of a mark that is true or false, else null.",
    ),
  }),
});

const IMPLIED_TYPES = [
  ["cursorPath", "cursor"],
  ["cursorHeader", "cursor"],
  ["nextPath", "link"],
  ["nextHeader", "link"],
  ["offsetQuery", "offset"],
] as const;

export function impliedType(paging: Partial<Record<(typeof IMPLIED_TYPES)[number][0], string>>) {
  return IMPLIED_TYPES.find(([key]) => paging[key])?.[1];
}

const pagination = z
  .strictObject({
    enabled: z
      .boolean()
      .optional()
      .describe("Turns paging on. Default: true when type, pageSize or a paging parameter is given."),
    type: z
      .enum(["page", "offset", "cursor", "link", "none"])
      .optional()
      .describe("How the API pages. `none` reads one answer, even if it says that there are more."),
    pageSize: z
      .int()
      .min(1)
      .optional()
      .describe("The size to ask for. Default: 10 by page or offset, else the API's own."),
    pageSizeQuery: text.optional().describe("The parameter for that size. Default: pageSize."),
    startPage: z.int().min(0).optional().describe("The first page's number. Default: 0."),
    pageQuery: text.optional().describe("The parameter for the page's number. Default: page."),
    offsetQuery: text.optional().describe("The parameter for the number of rows read so far. Default: offset."),
    cursorQuery: text.optional().describe("The parameter for the cursor. Default: cursor."),
    parametersIn: z
      .enum(["query", "body", "header"])
      .optional()
      .describe("Where the paging parameters go. Default: query."),
    cursorPath: text.optional().describe("Dotted path to the next page's cursor."),
    cursorHeader: text.optional().describe("The header that holds the next page's cursor."),
    nextHeader: text.optional().describe("The header that holds the next page's URL, and nothing else."),
    nextPath: text.optional().describe("Dotted path to the next page's URL. Default: the Link header."),
    morePath: text.optional().describe("Dotted path to true or false: whether another page follows."),
    totalQuery: z
      .union([text, z.literal(false)])
      .optional()
      .describe(
        "Dotted path to the number of rows. `false` ignores the counts that the API states. Default: page.count or the header X-Total-Count, if there.",
      ),
    totalQueryIn: z
      .enum(["body", "header"])
      .default("body")
      .describe("`header` makes `totalQuery` a header's name, such as Content-Range."),
    maxPages: z.int().min(1).default(100_000).describe("A read that needs more pages fails."),
    queryIn: unused,
  })
  .superRefine((paging, context) => {
    if (paging.type === "cursor" && !paging.cursorPath && !paging.cursorHeader) {
      context.addIssue("needs cursorPath or cursorHeader, since its type is cursor");
    }
    if (paging.cursorPath && paging.cursorHeader) context.addIssue("takes cursorPath or cursorHeader, not both");
    if (paging.nextPath && paging.nextHeader) context.addIssue("takes nextPath or nextHeader, not both");
    const type = paging.type ?? impliedType(paging);
    for (const [key, needed] of IMPLIED_TYPES) {
      if (paging[key] && type !== needed) context.addIssue(`has ${key}, which only type: ${needed} uses`);
    }
  });

export const returnType = z
  .string()
  .regex(/^[\w/.+-]*json$/, "must be a JSON media type")
  .default(JSON_TYPE)
  .describe("The Accept header: a JSON media type.");

export const listRequest = z
  .strictObject({
    path: z.string().default("").describe("Appended to base_url as it is."),
    method: z
      .enum(["GET", "POST", "get", "post"])
      .default("GET")
      .describe("A POST is tried again too, so it must change nothing."),
    query: parameters.default({}).describe("The URL's parameters. A list repeats its name."),
    headers: headers.default({}).describe("Sent with this request."),
    body: z.unknown().optional().describe("A map, a list or text."),
    body_type: z.enum([JSON_TYPE, FORM_TYPE]).default(JSON_TYPE).describe("How the body is sent."),
    return_type: returnType,
    response: z
      .strictObject({
        items: z.string().default("").describe("Dotted path to the rows. Default: the answer is the list."),
        length: unused,
      })
      .prefault({})
      .describe("Where the answer has the rows."),
    pagination: pagination.prefault({}).describe("How to ask for the next page. Default: one request."),
    body_options: unused,
  })
  .refine(
    ({ body, pagination }) => pagination.parametersIn !== "body" || isJsonObject(body ?? {}),
    "needs a map as its body, since pagination.parametersIn is body",
  )
  .describe("The request that lists this pipeline's rows.");

export const sourceSchema = z.strictObject({
  listRequest,
  createRequest: unused,
  updateRequest: unused,
  deleteRequest: unused,
});

export type Settings = z.output<typeof connectionSchema>["settings"];
export type OAuth2Settings = z.output<typeof oauth2Settings>;
export type ListRequest = z.output<typeof sourceSchema>["listRequest"];
export type Paging = ListRequest["pagination"];
