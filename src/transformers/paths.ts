import { isJsonObject, type Json } from "../rows/index.js";

function walk(value: Json | undefined, steps: readonly string[], missing: Json): Json {
  const [step, ...rest] = steps;
  if (value === undefined) return missing;
  if (step === undefined) return value;
  if (isJsonObject(value)) return walk(Object.hasOwn(value, step) ? value[step] : undefined, rest, missing);
  if (!Array.isArray(value)) return missing;
  if (step === "*") return value.map((element) => walk(element, rest, missing));
  return walk(/^-?\d+$/.test(step) ? value.at(Number(step)) : undefined, rest, missing);
}

/** Follows a dotted path of keys, list positions and `*`. `a[0]` is another way to write `a.0`. */
export function pathReader(path: string, missing: Json): (value: Json) => Json {
  const steps = path.replace(/\[(-?\d+|\*)\]/g, ".$1").split(".");
  if (steps[0] === "$" || steps[0] === "") steps.shift();
  return (value) => walk(value, steps, missing);
}
