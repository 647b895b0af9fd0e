import * as z from "zod";
import { verify } from "../../audit/index.js";
import { RowtrailError } from "../../base/index.js";
import { may } from "../access.js";
import { storedPipeline } from "../names.js";
import { HIDDEN_PROBLEM } from "../verify.js";
import { text } from "./inputs.js";
import { askingOn, defineCase } from "./use-case.js";

/** Only a head from a file names its pipeline. Any other would let a viewer ask which pipelines there are. */
const head = z.object({ hash: z.string().regex(/^[0-9a-f]{64}$/), pipeline: text.optional() });

const input = z.object({ pipeline: text.optional(), heads: z.array(head) });

/** Without a pipeline, it checks the whole store. */
export const verifyLog = defineCase({ name: "verify", needs: "NOTHING", kind: "wait", input }, async (call, given) => {
  const { viewer, store, server, watching } = call;
  if (given.pipeline === undefined && viewer.pipelines)
    throw new RowtrailError("FORBIDDEN", "You may see only some pipelines, and not the whole store. Name one of them.");
  const named = given.pipeline === undefined ? undefined : await storedPipeline(call, given.pipeline);
  const heads = given.heads.map(({ hash, pipeline }) => ({ hash, pipeline, saved: pipeline !== undefined }));
  const onPipeline = (name: string) => watching.onStatus?.(`${name}: verifying…`);
  const work = () => verify(store, { pipeline: named?.name, heads, signal: watching.signal, onPipeline });
  const result = await (server ? server.inTurn(work) : work());
  if (may(named ? askingOn(call, named).viewer : viewer, "READ_ROWS")) return result;
  return { ...result, problems: result.problems.map(({ pipeline }) => ({ pipeline, message: HIDDEN_PROBLEM })) };
});
