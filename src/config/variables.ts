import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { parseEnv } from "node:util";
import { codeOf, messageOf, quote, RowtrailError } from "../base/index.js";
import { isJsonObject, type Json } from "../rows/index.js";
import {
  type ConfigDocument,
  entriesAt,
  memberOf,
  type Path,
  scalarText,
  setValueAt,
  valueAt,
  writtenAt,
} from "./document.js";
import { parseConfigText } from "./parse.js";

export type Environment = Record<string, string | undefined>;

/** Beside the configuration. It isn't `.env`, whose variables are another program's. */
export const VARIABLES_FILE = ".env.rowtrail";

/** The variables of that file, if there is one, under those of the environment. */
export async function withVariablesFile(directory: string, env: Environment): Promise<Environment> {
  const path = join(directory, VARIABLES_FILE);
  const text = await readFile(path, "utf8").catch((error: unknown) => {
    // Someone who only reads the store needs no passwords. Anyone else is told which variable is missing.
    if (codeOf(error) === "ENOENT" || codeOf(error) === "EACCES") return "";
    throw new RowtrailError("BAD_CONFIG", `${path} can't be read (${messageOf(error)}). Correct or remove it.`);
  });
  return { ...parseEnv(text.replace(/^\ufeff/, "")), ...env };
}

const VARIABLE = /(\$?)\$\{([A-Za-z_]\w*)(?::-([^{}]*(?:\{[^{}]*\}[^{}]*)*))?\}/g;

/** What other tools mean by a variable: `${NAME:?}`, `${NAME-default}`, `${ NAME }`, `${env.NAME}`, `${{ NAME }}`. */
const OTHER_FORM = /(\$?)\$\{[{ ]*[A-Za-z_][^{}$]*\}/;
const ANY_FORM = new RegExp(`${VARIABLE.source}|${OTHER_FORM.source}`, "g");

function variableOf(env: Environment, name: string): string | undefined {
  return Object.hasOwn(env, name) ? env[name] : undefined;
}

/** In a transformer, `${name}` may be a group of its pattern, or a dollar sign before a format's `{value}`. */
function belongsToTransformer(document: ConfigDocument, path: Path, whole: string): boolean {
  if (path.at(-2) !== "config" || valueAt(document, [...path.slice(0, -2), "transformer"]) === undefined) return false;
  const name = /\w+/.exec(whole)?.[0];
  if (path.at(-1) === "format_string") return name === "value";
  const config = valueAt(document, path.slice(0, -1));
  const pattern = scalarText(memberOf(config, "search") ?? memberOf(config, "query"));
  return path.at(-1) === "replace" && new RegExp(`\\(\\?P?<${name}>`).test(pattern);
}

/** Fills in `${NAME}` and `${NAME:-default}` in every value under `path`. `$${NAME}` stands for the text itself. */
export function fillVariables(document: ConfigDocument, env: Environment, path: Path = []): void {
  for (const [key, written] of entriesAt(document, path)) {
    const here = [...path, key];
    if (written.text === undefined) fillVariables(document, env, here);
    if (!written.text?.includes("${")) continue;
    const filled = written.text.replace(ANY_FORM, (whole, _escape, name?: string, fallback?: string) => {
      const refuse = (message: string, unset = false) => {
        written.faulty = true;
        document.problems.push({ at: written.at, message, unset });
        return whole;
      };
      if (belongsToTransformer(document, here, whole)) return whole;
      if (whole.startsWith("$$")) return whole.slice(1);
      written.hidden = true;
      if (name === undefined) {
        return refuse(`a variable is written \${NAME} or \${NAME:-default}. For the text itself, double the $.`);
      }
      const value = fallback === undefined ? variableOf(env, name) : variableOf(env, name) || fallback;
      if (value !== undefined) return value;
      const advice = `Set it, give a default with \${${name}:-default}, or write $\${${name}} for the text itself.`;
      return refuse(`the environment variable ${name} isn't set. ${advice}`, true);
    });
    setValueAt(document, here, filled);
  }
}

/** Puts the list that `sourcesFromEnv` names in place of `sources`. Its problems are reported at that key. */
export function fillSourcesFromEnv(document: ConfigDocument, env: Environment): void {
  const name = valueAt(document, ["sourcesFromEnv"]);
  const written = writtenAt(document, ["sourcesFromEnv"]);
  if (typeof name !== "string" || !written) return;
  const problem = (message: string, unset = false) => document.problems.push({ at: written.at, message, unset });
  if (writtenAt(document, ["sources"])) return void problem("give either sources or sourcesFromEnv, not both.");

  function adopt(value: Json, from: ConfigDocument, at: number): void {
    if (!Array.isArray(value) && !isJsonObject(value)) return;
    const entries = from.entries.get(value) ?? new Map();
    for (const [key, entry] of entries) entries.set(key, { ...entry, keyAt: at, at });
    document.entries.set(value, entries);
    for (const member of Object.values(value)) adopt(member, from, at);
  }

  const isName = /^\w+$/.test(name);
  const text = isName ? variableOf(env, name) : undefined;
  const inner = parseConfigText(text ?? "");
  const sources = isJsonObject(inner.root) ? (inner.root.sources ?? [inner.root]) : inner.root;
  const faulty = inner.problems.length > 0 || !Array.isArray(sources);
  if (!isName) problem("sourcesFromEnv must be the bare name of an environment variable, such as SOURCES.");
  else if (text === undefined)
    problem(`sourcesFromEnv names the environment variable ${quote(name)}, which isn't set.`, true);
  else if (faulty) problem(`the environment variable ${name} must hold a JSON array of {name, type, connection}.`);
  adopt(inner.root, inner, written.at);
  if (Array.isArray(sources) && !document.entries.has(sources)) {
    document.entries.set(sources, new Map([["0", { keyAt: written.at, at: written.at }]]));
  }
  setValueAt(document, ["sources"], faulty ? [] : sources);
  entriesAt(document, []).set("sources", { keyAt: written.at, at: written.at, faulty });
}
