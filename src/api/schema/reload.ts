import { reloadConfiguration } from "../../app/index.js";
import { builder } from "./builder.js";
import { mutate } from "./payloads.js";

builder.objectType("ReloadPayload", {
  description: "The result of a reload, on the server that was asked.",
  fields: (t) => ({
    warnings: t.stringList({
      description: "One for each pipeline that lacks a variable or a secret's file, and so can't run.",
      resolve: ({ value }) => value ?? [],
    }),
    userErrors: t.expose("userErrors", {
      type: ["UserError"],
      description: "Empty unless it was refused. BAD_CONFIG has a line for each problem of the file.",
    }),
  }),
});

builder.mutationField("reloadConfiguration", (t) =>
  t.field({
    type: "ReloadPayload",
    description:
      "Reads the configuration and its secrets again, here and then in every other server and worker of the store. If the file is bad, the old one stays. For an admin of all pipelines.",
    resolve: (_root, _args, context) => mutate(context, () => reloadConfiguration(context, context.reload)),
  }),
);
