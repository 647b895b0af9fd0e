import { quote, within } from "../../base/index.js";
import { type Cell, columnIndex, isJsonObject, namesOf, stringifyJson } from "../../rows/index.js";
import { convertedBatches } from "../convert.js";
import { unpacking } from "../files/gzip.js";
import { badFile, type Input } from "../files/input.js";
import { eachPart, mapParts, type Parts } from "../files/parts.js";
import { type Spool, withSpool } from "../spool.js";
import type { ReadOptions, TableRead } from "../types.js";
import { type CellRule, readCell } from "../untyped/cells.js";
import { namedTypes } from "../untyped/named-types.js";
import { checkColumnCount, type Expectations, foldName, knownNames, respell } from "../untyped/names.js";
import { columnOf } from "../untyped/rules.js";
import { surveyColumns } from "../untyped/survey.js";
import { columnNames, fieldsOf, jsonOf, learn, type Naming, namingOf, noteField, type Seen } from "./fields.js";
import { sourceRows } from "./rows.js";
import type { XmlSettings } from "./settings.js";
import { textsOf } from "./text.js";

/** A row in the spool: the names and values of its fields. */
type Spooled = [string, Cell][];

interface Gathered {
  seen: Map<string, Seen>;
  count: number;
  parts: Parts<{ place: string; count: number; from: number; to: number }>;
  /** A path to objects that repeat inside a row. */
  nested?: string;
}

async function gather(inputs: Parts<Input>, settings: XmlSettings, naming: Naming, spool: Spool): Promise<Gathered> {
  const seen = new Map<string, Seen>();
  let [total, nested]: [number, string?] = [0];
  const parts = await eachPart(inputs, async (input) => {
    const [{ place }, from, before] = [input, spool.count(), total];
    for await (const rows of sourceRows(place, textsOf(input, settings.encoding), settings)) {
      total += rows.length;
      const spooled = rows.map((row): Spooled => {
        try {
          return [...fieldsOf(row, naming)].map(([name, field]) => {
            checkColumnCount(seen.set(name, noteField(seen.get(name), field)).size);
            const list = field.list?.map(jsonOf);
            if (list?.some(isJsonObject)) nested ??= `./${field.path.map(({ name }) => name).join("/")}`;
            return [name, list ? stringifyJson(list) : field.text];
          });
        } catch (error) {
          throw within(`${place}, line ${row.line}`, error);
        }
      });
      await spool.add(JSON.stringify(spooled));
    }
    return { place, count: total - before, from, to: spool.count() };
  });
  return { seen, count: total, parts, nested };
}

/** Without an xpath, a wrapper around the rows would be taken for the only one. */
function refuseWrapper({ nested, parts }: Gathered, names: readonly string[], { key, previous }: Expectations): void {
  const wanted = key.length > 0 ? key : ["id"];
  const folded = names.map(foldName);
  if (!nested || previous.length > 0 || wanted.every((name) => folded.includes(foldName(name)))) return;
  throw badFile(
    `${parts[0].place}: the root's children lack the key ${wanted.map(quote).join(", ")}, and seem to hold the rows. Set sourceConfig.xpath to ${quote(nested)}, or to "./*" if they are the rows.`,
  );
}

export function readXml(packed: Parts<Input>, settings: XmlSettings, given: ReadOptions): Promise<Parts<TableRead>> {
  const types = namedTypes(settings);
  const options: ReadOptions & Expectations = { ...given, declared: new Map([...types, ...given.declared]) };
  const previous: Expectations["previous"] = given.previous;
  const { signal } = options;
  return withSpool(async (spool) => {
    const inputs = await eachPart(packed, unpacking);
    const lists = new Set([
      ...Object.entries(settings.types ?? {}).flatMap(([name, type]) => (/^(?:List|Array)$/.test(type) ? name : [])),
      ...namesOf(previous.filter(({ repeats }) => repeats)),
    ]);
    const known = knownNames(options);
    const naming = namingOf(lists, known);
    let gathered = await gather(inputs, settings, naming, spool);
    while (learn(naming, gathered.seen)) gathered = await gather(inputs, settings, naming, spool);

    const { seen, count, parts } = gathered;

    const found = columnNames(seen, known);
    const spelt = respell(found, known);
    if (settings.xpath === undefined) refuseWrapper(gathered, spelt, options);
    // Where NULL is left out, the last value of a column takes its name along. That is an update, not a dropped column.
    const emptied = previous.filter(({ name, sparse }) => sparse && count > 0 && !spelt.includes(name));
    const names = [...spelt, ...namesOf(emptied)];
    const positions = new Map(found.map((name, at) => [name, at]));
    const isList = (at: number) => naming.lists.has(found[at] ?? names[at] ?? "");

    const replay = ({ from, to }: Gathered["parts"][0]) => spool.replay<Spooled[]>(JSON.parse, signal, from, to);
    // XML Schema writes numbers with a point, as a file with commas between its cells does.
    const place = parts.length === 1 ? parts[0].place : settings.path;
    const survey = surveyColumns(names, options, { ...settings, place, delimiter: ",", lenient: false });
    for (const part of parts) {
      for await (const rows of replay(part)) {
        for (const [name, text] of rows.flat()) if (text !== null) survey.add(positions.get(name) ?? -1, text);
      }
    }
    const rules = survey
      .rules()
      .map((rule, at): CellRule => (isList(at) && rule.basis === "inferred" ? { ...rule, type: "json" } : rule));
    const columns = rules.map((rule, at) => ({
      ...columnOf(rule),
      ...(seen.get(found[at] ?? "")?.count !== count && { sparse: true }),
      ...(isList(at) && { repeats: true }),
    }));
    for (const name of count > 0 ? types.keys() : []) columnIndex(columns, name, "sourceConfig.types");

    function toRows(fields: Spooled): Cell[][] {
      const row: Cell[] = rules.map(() => null);
      for (const [name, text] of fields) {
        const at = positions.get(name) ?? -1;
        const rule = rules[at];
        if (rule && text !== null) row[at] = readCell(rule, text);
      }
      return [row];
    }
    return mapParts(parts, (part) => ({
      place: part.place,
      columns,
      rowsExpected: part.count,
      batches: convertedBatches(replay(part), toRows, { place: part.place, signal }),
      close: spool.close,
    }));
  });
}
