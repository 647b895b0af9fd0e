import { columnIndex, type Row } from "../../rows/index.js";
import { convertedBatches } from "../convert.js";
import { badFile, type Input } from "../files/input.js";
import { alignColumns, eachPart, mapParts, type Parts } from "../files/parts.js";
import { withSpool } from "../spool.js";
import type { ReadOptions, TableRead } from "../types.js";
import { type CellRule, readCell } from "../untyped/cells.js";
import { looksLikeTotal, totalAdvice } from "../untyped/footer.js";
import { repeatsHeader } from "../untyped/header.js";
import { namedTypes } from "../untyped/named-types.js";
import { knownNames } from "../untyped/names.js";
import { columnOf } from "../untyped/rules.js";
import { type Survey, surveyColumns } from "../untyped/survey.js";
import { type Body, openBody } from "./body.js";
import { withLostFormats } from "./dates.js";
import type { SheetRow } from "./rows.js";
import type { ExcelSettings } from "./settings.js";
import { textOf, textsOf } from "./table.js";

interface Surveying {
  names: string[];
  survey: Survey;
  /** The columns that have a name or a value. */
  used: Set<string>;
}

/** Gives the number of each row. */
async function surveyBody(body: Body, { names, survey, used }: Surveying, settings: ExcelSettings): Promise<number[]> {
  const { place, header } = body;
  const columns = body.names.map((name) => names.indexOf(name));
  const filled = header.map((cell) => cell !== null);
  const numbers: number[] = [];
  let [before, last]: [Row, Row] = [[], []];
  function add({ cells, number }: SheetRow): void {
    [before, last] = [last, textsOf(cells)];
    numbers.push(number);
    if (repeatsHeader(header, last)) throw badFile(`${place}, row ${number}: the header appears again. Remove it.`);
    last.forEach((text, index) => {
      if (text === null) return;
      filled[index] = true;
      survey.add(columns[index] ?? -1, text, typeof cells[index] === "object");
    });
  }
  for await (const rows of body.rows()) rows.forEach(add);
  if (settings.footerRows === undefined && looksLikeTotal(last, before)) {
    throw badFile(`${place}, row ${numbers.at(-1)}: ${totalAdvice("sourceConfig.footerRows")}`);
  }
  for (const [index, name] of body.names.entries()) if (filled[index]) used.add(name);
  return numbers;
}

function rowDecoder(rules: CellRule[], { names }: Body): (row: SheetRow) => Row[] {
  const fields = rules.map((rule) => ({
    index: names.indexOf(rule.name),
    rule,
    stored: { ...rule, decimal: "." as const },
  }));
  return ({ cells }) => [
    fields.map(({ index, rule, stored }) => {
      const text = textOf(cells[index]);
      return text === null ? null : readCell(typeof cells[index] === "object" ? stored : rule, text);
    }),
  ];
}

export function readExcel(
  inputs: Parts<Input>,
  settings: ExcelSettings,
  given: ReadOptions,
): Promise<Parts<TableRead>> {
  const types = namedTypes(settings);
  const options = { ...given, declared: new Map([...types, ...given.declared]) };
  return withSpool(async (spool) => {
    const { parts, names } = alignColumns(await eachPart(inputs, (input) => openBody(input, settings, spool, options)));
    const bodies = await withLostFormats(parts, options);
    const place = bodies.length === 1 ? bodies[0].place : settings.path;
    const survey = surveyColumns(names, options, { ...settings, place, lenient: false });
    const used = new Set(knownNames(options));
    const numbers = await eachPart(bodies, (body) => surveyBody(body, { names, survey, used }, settings));
    const rules = survey.rules().filter(({ name }) => used.has(name));
    const columns = rules.map(columnOf);
    for (const name of types.keys()) columnIndex(columns, name, "sourceConfig.types");
    return mapParts(bodies, (body, part) => {
      const located = { place: body.place, numberOf: (position: number) => numbers[part]?.[position - 1] };
      const batches = convertedBatches(body.rows(), rowDecoder(rules, body), { ...located, signal: options.signal });
      return { ...located, columns, rowsExpected: numbers[part]?.length, batches, close: spool.close };
    });
  });
}
