import { quote } from "../../base/index.js";
import { type Cell, type Column, type ColumnType, isNumeric, type Row, rowConverter } from "../../rows/index.js";
import { unpacked } from "../files/gzip.js";
import { badFile, type Input } from "../files/input.js";
import { eachPart, mapParts, type Parts, refuseOtherColumns } from "../files/parts.js";
import type { FileSettings } from "../files/source.js";
import type { ReadOptions, TableRead } from "../types.js";
import { expectedOf, knownNames, respell } from "../untyped/names.js";
import { type Footer, readFooter } from "./footer.js";
import { partitionsOf, refuseDeltaTable } from "./partitions.js";
import { type Field, fieldOf, rowBatches } from "./rows.js";

interface Part {
  place: string;
  input: Input;
  footer: Footer;
  fields: Field[];
  /** The cells that follow the fields' in every row. */
  constants: Cell[];
  /** The fields, and then the constants. */
  names: string[];
  types: Map<string, ColumnType | undefined>;
}

async function openPart(input: Input, settings: FileSettings, options: ReadOptions): Promise<Part> {
  const footer = await readFooter(input);
  const nodes = footer.schema.children;
  const stored = nodes.map(({ element }) => element.name);
  const partitions = [...partitionsOf(input.place, settings)].filter(([name]) => !stored.includes(name));
  const names = respell([...stored, ...partitions.map(([name]) => name)], knownNames(options));
  const fields = nodes.map((node, at) => {
    const name = names[at] ?? node.element.name;
    return fieldOf(node, name, options.declared.get(name)?.type);
  });
  const types = new Map(names.map((name, at) => [name, at < fields.length ? fields[at]?.type : "text"]));
  return { place: input.place, input, footer, fields, constants: partitions.map(([, cell]) => cell), names, types };
}

/** A writer that picks types part by part gives a part without values none, and whole numbers with gaps a float's. */
function commonColumn(name: string, parts: Part[], options: ReadOptions): Column {
  const { declared, previous } = expectedOf(name, options);
  const typeIn = (part: Part) => part.types.get(name);
  const typed = parts.filter(typeIn);
  const [first] = typed;
  const type = first && typeIn(first);
  if (!first || !type) return { name, type: declared?.type ?? previous?.type ?? "text" };
  const others = typed.filter((part) => typeIn(part) !== type);
  if (others.length === 0) return { name, type };
  const odd = others.find((part) => !isNumeric(type) || !isNumeric(typeIn(part) ?? type));
  if (!odd) return { name, type: "decimal" };
  // The declared type is then applied to the text, which checks every value.
  if (declared) return { name, type: "text" };
  throw badFile(
    `The column ${quote(name)} is ${type} in ${first.place} and ${typeIn(odd)} in ${odd.place}. Export the parts together, or declare its type under the pipeline's columns.`,
  );
}

function partRead(part: Part, columns: Column[], signal: AbortSignal): TableRead {
  const { place, input, footer, fields, constants, names, types } = part;
  const own = names.map((name): Column => ({ name, type: types.get(name) ?? "text" }));
  const convert = rowConverter(own, columns);
  async function* batches(): AsyncGenerator<Row[]> {
    for await (const rows of rowBatches(input, footer, fields, signal)) {
      yield rows.map((row) => convert(constants.length > 0 ? [...row, ...constants] : row));
    }
  }
  return { place, columns, rowsExpected: footer.rows, batches: batches(), close: input.close };
}

export async function readParquet(
  packed: Parts<Input>,
  settings: FileSettings,
  options: ReadOptions,
): Promise<Parts<TableRead>> {
  await refuseDeltaTable(packed[0]);
  const inputs: Input[] = [];
  try {
    const parts = await eachPart(packed, async (file) => {
      const input = await unpacked(file, options.signal);
      inputs.push(input);
      return openPart(input, settings, options);
    });
    refuseOtherColumns(parts);
    const columns = parts[0].names.map((name) => commonColumn(name, parts, options));
    return mapParts(parts, (part) => partRead(part, columns, options.signal));
  } catch (error) {
    await Promise.all(inputs.map((input) => input.close()));
    throw error;
  }
}
