import type { BigIntStats } from "node:fs";
import { lstat, readdir, stat } from "node:fs/promises";
import { join, normalize, parse, resolve, sep } from "node:path";
import { codeOf, quote, RowtrailError } from "../../base/index.js";
import { type FileLocation, fileError } from "./location.js";

// Glob libraries pass over a folder that they can't read, which here would turn its rows into deletes.

export interface Match extends FileLocation {
  stats: BigIntStats;
}

const WILDCARD = /\*+|\?|\[[!^]?[^\]/]+\]/;
const TOKEN = new RegExp(`(${WILDCARD.source})|[^]`, "gu");
const SEPARATOR = sep === "/" ? "/" : /[\\/]/;
/** Hidden files, drafts, the lock that Excel keeps beside an open workbook, and Spark's notes beside its parts. */
const HIDDEN = /^(?:\.|~\$|_(?:SUCCESS|temporary|metadata|common_metadata)$|_(?:started|committed)_\d+$)/;

function nameMatcher(pattern: string): (name: string) => boolean {
  const source = pattern.replace(TOKEN, (token, wildcard) => {
    if (!wildcard) return token.replace(/[$()*+.?[\\\]^{|}]/, "\\$&");
    if (token[0] === "[") return `[${token.slice(1, -1).replace(/^!/, "^").replace(/[\\[]/g, "\\$&")}]`;
    return token === "?" ? "." : ".*";
  });
  try {
    const expression = new RegExp(`^${source}$`, "su");
    return (name) => expression.test(name) && HIDDEN.test(name) === HIDDEN.test(pattern);
  } catch {
    // Such as [2026-01], which is no range.
    return (name) => name === pattern;
  }
}

function unlessAbsent(error: unknown): undefined {
  if (codeOf(error) !== "ENOENT" && codeOf(error) !== "ENOTDIR") throw error;
}

const exists = async (path: string) => Boolean(await lstat(path).catch(() => undefined));

/** A name that exists is never a pattern. */
export async function isPattern({ path, place }: FileLocation): Promise<boolean> {
  return WILDCARD.test(place) && !(await exists(path));
}

/** The folders that a pattern starts with, before any wildcard. The `place` of each match starts with them too. */
export function fixedFolders(pattern: string): string[] {
  const folders = normalize(pattern).split(SEPARATOR).slice(0, -1);
  const open = folders.findIndex((name) => WILDCARD.test(name));
  return open < 0 ? folders : folders.slice(0, open);
}

async function* walk(folder: FileLocation, [name, ...rest]: string[]): AsyncGenerator<FileLocation> {
  if (name === undefined) return yield folder;
  const inside = (entry: string) => ({ path: join(folder.path, entry), place: join(folder.place, entry) });
  if (!WILDCARD.test(name) || (await exists(inside(name).path))) {
    const { path } = inside(name);
    if (await lstat(path).catch(unlessAbsent)) yield* walk(inside(name), rest);
    return;
  }
  const entries = (await readdir(folder.path, { withFileTypes: true }).catch(unlessAbsent)) ?? [];
  const matches = nameMatcher(name);
  const anyDepth = name === "**";
  if (anyDepth) yield* walk(folder, rest.length > 0 ? rest : ["*"]);
  for (const entry of entries.filter((each) => matches(each.name))) {
    if (!anyDepth) yield* walk(inside(entry.name), rest);
    // Links aren't followed here, since they may go round in a circle.
    else if (entry.isDirectory()) yield* walk(inside(entry.name), [name, ...rest]);
  }
}

const padded = (place: string) => place.replace(/\d+/g, (digits) => digits.padStart(24, "0"));

/** The files that a pattern matches, by name, with part 2 before part 10. */
export async function findMatches(directory: string, pattern: string): Promise<Match[]> {
  const { root } = parse(pattern);
  const names = pattern.slice(root.length).split(SEPARATOR);
  const found = new Map<string, Match>();
  try {
    for await (const file of walk({ path: resolve(directory, root), place: root }, names)) {
      const stats = await stat(file.path, { bigint: true });
      if (!stats.isDirectory()) found.set(file.path, { ...file, stats });
    }
  } catch (error) {
    const { path = directory } = error as NodeJS.ErrnoException;
    throw fileError({ path, place: pattern }, error);
  }
  return [...found.values()].sort((a, b) => (padded(a.place) < padded(b.place) ? -1 : 1));
}

export function noMatch(directory: string, pattern: string): RowtrailError {
  return new RowtrailError(
    "FILE_NOT_FOUND",
    `No file matches ${quote(pattern)}. Check connection.path, which is relative to the configuration file (in ${directory}).`,
  );
}

/** Whether a pattern would match a file, once it exists. Both are absolute. */
export function wouldMatch(pattern: string, path: string): boolean {
  function fits([name, ...rest]: string[], [actual, ...deeper]: string[]): boolean {
    if (name === undefined || actual === undefined) return name === actual;
    if (name === "**")
      return fits(rest.length > 0 ? rest : ["*"], [actual, ...deeper]) || fits([name, ...rest], deeper);
    return (name === actual || nameMatcher(name)(actual)) && fits(rest, deeper);
  }
  return fits(pattern.split(sep), path.split(sep));
}
