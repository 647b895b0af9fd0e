import { codeOf, messageOf, suggest } from "../base/index.js";
import type { TransformerStep } from "../transformers/index.js";
import { check } from "./check.js";
import { type ConfigDocument, itemPaths, type Path, report, valueAt } from "./document.js";
import { shownAt } from "./issues.js";
import { stepSchema } from "./schema.js";

/** These compile a pattern before they look for a column, so its faults show without a table. */
const WITH_PATTERN = /^(regex\.|strings\.(replace|match))/;

async function readStep(document: ConfigDocument, path: Path): Promise<TransformerStep | undefined> {
  const name = check(document, path, stepSchema)?.transformer;
  if (name === undefined) return undefined;
  const { transformers } = await import("../transformers/index.js");
  const transformer = Object.hasOwn(transformers, name) ? transformers[name] : undefined;
  if (!transformer) {
    const advice = suggest(name, Object.keys(transformers));
    const namePath = [...path, "transformer"];
    report(document, namePath, `there is no transformer ${shownAt(document, namePath)}. ${advice}`);
    return undefined;
  }
  const configPath = [...path, "config"];
  if (check(document, configPath, transformer.schema, {}) === undefined) return undefined;
  const config = valueAt(document, configPath) ?? {};
  if (WITH_PATTERN.test(name)) {
    await transformer.compile(config, []).catch((error: unknown) => {
      if (codeOf(error) === "BAD_TRANSFORMER") report(document, configPath, messageOf(error));
    });
  }
  return { transformer: name, config };
}

/** The list of transformers at one hook. */
export async function readSteps(document: ConfigDocument, path: Path): Promise<TransformerStep[]> {
  const steps = await Promise.all(itemPaths(document, path).map((item) => readStep(document, item)));
  return steps.filter((step) => step !== undefined);
}
