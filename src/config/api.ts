import * as z from "zod";
import { httpUrl, name, uniqueBy } from "./parts.js";
import { PERSON_PREFIX, ROLES } from "./types.js";

const grant = {
  role: z.enum(ROLES).describe("What it may do."),
  pipelines: z.array(name).min(1).optional().describe("The pipelines and groups that it may see. Default: all."),
};

const token = z.strictObject({
  name: name.describe("Recorded with whatever the token's holder does."),
  role: grant.role,
  token: z
    .string()
    .trim()
    .min(8, "must have at least 8 characters. Make one with `openssl rand -hex 32`")
    .regex(/^[!-~]*$/, "must be ASCII without spaces, to fit in a header")
    .describe("The secret: at least 8 ASCII characters, without spaces. Best read from a variable."),
  pipelines: grant.pipelines,
});

const text = z.string().min(1);

const roleRule = z.strictObject({
  claim: text.default("groups").describe("A claim's name, or a path such as realm_access.roles."),
  value: text.describe("Whoever has this value in the claim gets the role."),
  ...grant,
});

const oidc = z.strictObject({
  issuer: httpUrl
    .regex(
      /^(?!http:)|^http:\/\/(localhost|127\.\d+\.\d+\.\d+|\[::1\])(:\d+)?(\/|$)/i,
      "must start with https://, unless the provider is on this machine",
    )
    .refine((url) => !/[?#]|\/\.well-known\//.test(url), "must be the issuer alone, without /.well-known/… or a query")
    .describe("The provider's address, as in the `iss` claim of its tokens. HTTPS, unless it is on this machine."),
  clientId: text.describe("The dashboard's client at the provider."),
  clientSecret: text.optional().describe("That client's secret, unless it is public; best read from a variable."),
  cliClientId: text.optional().describe("A public client with the device flow, for `rowtrail login`."),
  audience: text.optional().describe("The aud claim of access tokens for this API. Without it, none is accepted."),
  roles: z
    .array(roleRule)
    .min(1)
    .describe("Who gets which role. A person gets all that match, and nothing if none does."),
  scopes: z
    .array(z.string().regex(/^[!-~]+$/, "must be one scope, without spaces"))
    .refine((scopes) => scopes.includes("openid"), "must include openid")
    .default(["openid", "profile", "email", "offline_access"])
    .describe("What to ask the provider for. Add any that it needs for groups, or for the audience."),
  subjectClaim: text
    .optional()
    .describe("A claim that is the same for one person in all clients. Default: sub, or Entra ID's oid."),
  nameClaim: text
    .optional()
    .describe("A claim that people can't choose, to record them by. Default: a verified email."),
  sessionHours: z.number().positive().max(8_760).default(8).describe("How long a sign-in to the dashboard lasts."),
  recheckMinutes: z
    .number()
    .positive()
    .max(1_440)
    .default(5)
    .describe("How often a session asks the provider for the person's claims again."),
});

const origin = z
  .string()
  .refine(
    (given) => /^https?:\/\/[^/?#*@\s]+\/?$/i.test(given) && URL.canParse(given),
    "must be an origin such as https://tools.example.com, without a path or a wildcard",
  )
  .transform((given) => new URL(given).origin);

export const apiSchema = z
  .strictObject({
    tokens: z
      .array(token)
      .superRefine(uniqueBy("name", "is also an earlier token's name. Give each token its own"))
      .superRefine(uniqueBy("token", "is the same as an earlier token. Give each its own secret"))
      .default([])
      .describe("Who may call the API with a secret, such as programs."),
    oidc: oidc.optional().describe("Single sign-on through an OpenID Connect provider."),
    allowedOrigins: z.array(origin).optional().describe("Other sites whose pages may call the API with a token."),
    publicUrl: httpUrl
      .optional()
      .describe(
        "Where people reach the dashboard, with any path that a proxy adds. Sign-on and links in webhooks use it.",
      ),
  })
  .superRefine(({ tokens, oidc }, context) => {
    tokens.forEach(({ name }, index) => {
      if (!oidc || !name.normalize("NFKC").toLowerCase().includes(PERSON_PREFIX)) return;
      const message = `can't have "${PERSON_PREFIX}" in it, which marks people in the log. Rename the token`;
      context.addIssue({ code: "custom", path: ["tokens", index, "name"], message });
    });
  });
