import * as z from "zod";
import { defineCase } from "./use-case.js";

/** Who the server takes the asker for. */
export const askViewer = defineCase(
  { name: "viewer", needs: "NOTHING", kind: "wait", input: z.object({}) },
  async ({ viewer: { name, role, pipelines } }) => ({ name, role, pipelines: pipelines ?? null }),
);
