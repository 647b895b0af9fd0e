// Picks among many pipelines or groups, with the same few statements however many there are.
import type { Pipeline } from "../../history/index.js";
import { lastFailed, openHolds } from "../../runs/index.js";
import type { Context } from "../context.js";
import { LISTS_GROUPS, LISTS_PIPELINES } from "../cost.js";
import { findConfig, visibleGroups, visiblePipelines } from "../lookups.js";
import { builder, describedEnum } from "./builder.js";

type Trouble = "HELD" | "FAILING";

const TroubleType = describedEnum<Trouble>("Trouble", "Why a pipeline or a group needs a person.", {
  HELD: "It has a `heldRun`.",
  FAILING: "It is configured, and its last run failed or it has a `configurationError`.",
});

async function troubled(context: Context, among: Pipeline[], trouble: Trouble): Promise<Pipeline[]> {
  if (trouble === "HELD") {
    const held = (await openHolds(context.db)).filter(({ held }) => held);
    const ids = new Set(held.flatMap(({ id, groupId }) => [id, groupId]));
    return among.filter(({ id }) => ids.has(id));
  }
  const failed = new Set(await lastFailed(context.db));
  const configs = await Promise.all(among.map((each) => findConfig(context, each)));
  return among.filter(({ id }, at) => configs[at] && (failed.has(id) || configs[at].missing));
}

function pick(context: Context, all: Pipeline[], only: { names?: string[] | null; trouble?: Trouble | null }) {
  const names = only.names && new Set(only.names);
  const named = names ? all.filter(({ name }) => names.has(name)) : all;
  return only.trouble ? troubled(context, named, only.trouble) : named;
}

builder.queryFields((t) => {
  const args = () => ({
    names: t.arg.stringList({ description: "Only those with one of these names." }),
    trouble: t.arg({ type: TroubleType, description: "Only those that need a person, for this reason." }),
  });
  return {
    pipelines: t.field({
      type: ["Pipeline"],
      description:
        "The pipelines that the token may see, by name, with the tables of groups. Those that left the configuration are included.",
      args: args(),
      extensions: LISTS_PIPELINES,
      resolve: async (_root, only, context) => pick(context, await visiblePipelines(context), only),
    }),
    groups: t.field({
      type: ["Group"],
      description: "The groups that the token may see, by name. Those that left the configuration are included.",
      args: args(),
      extensions: LISTS_GROUPS,
      resolve: async (_root, only, context) => pick(context, await visibleGroups(context), only),
    }),
  };
});
