// What in a workbook is worked out from one sheet, directly or through others. In doubt, it counts as that.
import type { Archive } from "./archive.js";
import { type Range, rangeOf } from "./grid.js";
import { relationsOf, type Workbook } from "./workbook.js";

/** Stands for a reference that may lead to any sheet. */
const ANYWHERE = "*";
const PLAIN = String.raw`[^\s'"!(),;:=<>&+\-*/^%{}[\]@#$]+`;
/** Text, a sheet or a range of sheets before its "!", or a word. */
const TOKEN = new RegExp(`"[^"]*"|'((?:[^']|'')+)'!|(${PLAIN}(?::${PLAIN})?)!|(${PLAIN})`, "g");

const ROWS = /^\$?[A-Z]{1,3}\$?(\d+)(?::\$?[A-Z]{1,3}\$?(\d+))?/;

const sheetName = (name: string) => `${name.toLowerCase()}!`;

/** The sheets that a formula names, and its words, which may be tables or defined names. All in lower case. */
function* namesIn(formula: string): Generator<string> {
  for (const [, quoted, plain, word] of formula.matchAll(TOKEN)) {
    const sheet = quoted?.replaceAll("''", "'") ?? plain;
    if (sheet !== undefined) yield sheet.includes(":") ? ANYWHERE : sheetName(sheet);
    else if (word !== undefined) yield /^indirect$/i.test(word) ? ANYWHERE : word.toLowerCase();
  }
}

/** Quicker than parsing, and most large sheets have none. */
async function hasFormulas(archive: Archive, part: string): Promise<boolean> {
  let tail = "";
  for await (const text of archive.texts(part)) {
    if (/<(?:\w+:)?f[\s/>]/.test(tail + text)) return true;
    tail = text.slice(-40);
  }
  return false;
}

/** Calls `use` with the attributes and the text of each element of a name. */
export async function eachElement(
  archive: Archive,
  part: string,
  wanted: string,
  use: (attributes: Record<string, string>, text: string) => void,
): Promise<void> {
  let [inside, text]: [Record<string, string> | undefined, string] = [undefined, ""];
  const stream = archive.stream(part, {
    open(name, attributes) {
      if (name === wanted) [inside, text] = [attributes, ""];
    },
    text(piece) {
      if (inside) text += piece;
    },
    close(name) {
      if (name !== wanted || !inside) return;
      use(inside, text);
      inside = undefined;
    },
  });
  for await (const _ of stream);
}

/** Whether a formula or a name means particular rows below a sheet's header, and so would mean others if they moved. */
export async function namesRows({ archive, main, sheets }: Workbook, part: string, header: number): Promise<boolean> {
  const own = sheetName(sheets.find((sheet) => sheet.part === part)?.name ?? "");
  let found = false;
  function look(_: unknown, formula: string): void {
    for (const { 0: token, index } of formula.matchAll(TOKEN)) {
      if (!token.endsWith("!") || namesIn(token).next().value !== own) continue;
      const [, top, bottom = top] = ROWS.exec(formula.slice(index + token.length)) ?? [];
      found ||= Number(top) > header + (top === bottom ? 0 : 1);
    }
  }
  // Excel's own names, such as the filter's, aren't about any row.
  await eachElement(archive, main, "definedName", ({ name }, text) => name?.startsWith("_xlnm") || look(name, text));
  for (const other of sheets)
    if (other.part !== part && (await hasFormulas(archive, other.part)))
      await eachElement(archive, other.part, "f", look);
  return found;
}

export interface Pivot {
  /** The parts of the table, of its cache, and of the sheet that shows it. */
  table: string;
  cache: string;
  sheet: string;
  shown: Range;
}

export interface Dependents {
  /** Whether a formula reads any of them. */
  reads(formula: string): boolean;
  /** The parts of the sheets among them, and of those with formulas. */
  sheets: string[];
  calculated: string[];
  /** The parts of pivot caches, and their tables. */
  caches: string[];
  pivots: Pivot[];
  /** The parts of the sheets that a cache is read from. */
  sourcesOf(cache: string): string[];
  /** The cells of a sheet that those tables fill. */
  shownOn(sheet: string): Range[];
}

export async function dependentsOf(
  { archive, main, sheets, relations }: Workbook,
  changed: string,
): Promise<Dependents> {
  const uses = new Map<string, Set<string>>();
  const note = (user: string, names: Iterable<string>) =>
    uses.set(user, new Set([...(uses.get(user) ?? []), ...names]));
  await eachElement(archive, main, "definedName", ({ name = "" }, text) => note(name.toLowerCase(), namesIn(text)));
  const caches = relations.flatMap(({ kind, part }) => (kind === "pivotCacheDefinition" ? part : []));
  for (const cache of caches) {
    for (const source of ["worksheetSource", "rangeSet"])
      await eachElement(archive, cache, source, ({ sheet = "", name = "" }) =>
        note(cache, [sheetName(sheet), name.toLowerCase()]),
      );
  }
  const pivots: Pivot[] = [];
  for (const { name, part: sheet } of sheets) {
    note(sheetName(name), []);
    for (const { kind, part } of await relationsOf(archive, sheet)) {
      if (kind === "table")
        await eachElement(archive, part, "table", ({ displayName = "" }) =>
          note(displayName.toLowerCase(), [sheetName(name)]),
        );
      const [cache] = kind === "pivotTable" ? await relationsOf(archive, part) : [];
      if (!cache) continue;
      await eachElement(archive, part, "location", ({ ref }) =>
        pivots.push({ table: part, cache: cache.part, sheet, shown: rangeOf(ref) }),
      );
      note(sheetName(name), [cache.part]);
    }
  }
  const calculated: string[] = [];
  for (const { name, part } of sheets) {
    if (!(await hasFormulas(archive, part))) continue;
    calculated.push(part);
    const used = uses.get(sheetName(name));
    await eachElement(archive, part, "f", (_, text) => {
      for (const each of namesIn(text)) if (each === ANYWHERE || uses.has(each)) used?.add(each);
    });
  }

  const stale = new Set([ANYWHERE, ...sheets.flatMap(({ name, part }) => (part === changed ? sheetName(name) : []))]);
  // A set's loop also visits what is added to it.
  for (const name of stale) for (const [user, used] of uses) if (used.has(name)) stale.add(user);
  const partsAmong = (names: Set<string>) =>
    sheets.flatMap(({ name, part }) => (names.has(sheetName(name)) ? part : []));
  const [parts, outdated] = [partsAmong(stale), pivots.filter(({ cache }) => stale.has(cache))];
  return {
    reads: (formula) => [...namesIn(formula)].some((name) => stale.has(name)),
    sheets: parts,
    calculated: calculated.filter((part) => parts.includes(part)),
    caches: caches.filter((cache) => stale.has(cache)),
    pivots: outdated,
    sourcesOf(cache) {
      const names = new Set([cache]);
      for (const name of names) for (const used of name.endsWith("!") ? [] : (uses.get(name) ?? [])) names.add(used);
      return names.has(ANYWHERE) ? sheets.map(({ part }) => part) : partsAmong(names);
    },
    shownOn: (part) => outdated.flatMap(({ sheet, shown }) => (sheet === part ? shown : [])),
  };
}
