import { type FileMetaData, parquetMetadata, parquetSchema, type SchemaTree } from "hyparquet";
import { messageOf, quote, RowtrailError, within } from "../../base/index.js";
import { badFile, bytesOf, type Input } from "../files/input.js";
import { otherKind } from "../files/kinds.js";
import { checkColumnCount } from "../untyped/names.js";
import { leafPaths } from "./nested.js";

export interface Footer {
  schema: SchemaTree;
  groups: FileMetaData["row_groups"];
  rows: number;
}

/** Whatever goes wrong inside the decoding of a file's bytes is the file's fault. */
export function asDamage(place: string, error: unknown): RowtrailError {
  if (error instanceof RowtrailError) return within(place, error);
  return badFile(`${place} is damaged (${messageOf(error).replace(/^parquet /, "")}). Get the file again.`);
}

const ENCRYPTED = "is encrypted. Export it again without Parquet encryption.";

async function footerBytes(input: Input): Promise<Buffer> {
  const { place, size } = input;
  const head = await bytesOf(input, 0, Math.min(size, 8));
  const tail = await bytesOf(input, Math.max(0, size - 8), size);
  const [opening, closing] = [head.toString("latin1", 0, 4), tail.toString("latin1", 4)];
  if (opening === "PARE") throw badFile(`${place} ${ENCRYPTED}`);
  if (!"PAR1".startsWith(opening)) {
    throw badFile(`${place} is ${otherKind(head) ?? "not a Parquet file. Check its type and connection.path"}.`);
  }
  const start = closing === "PAR1" ? size - 8 - tail.readUInt32LE() : 0;
  if (start < 4) throw badFile(`${place} has no footer, so it is cut off or still being written. Get the whole file.`);
  return bytesOf(input, start, size);
}

function refuseUnreadable({ schema, groups, rows }: Footer): void {
  const names = schema.children.map(({ element }) => element.name);
  checkColumnCount(names.length);
  const twice = names.find((name, at) => names.indexOf(name) < at);
  if (twice !== undefined) throw badFile(`two columns are named ${quote(twice)}. Rename one in the export.`);
  const paths = schema.children.flatMap(leafPaths);
  const [variant] = paths.find((path) => path.some(({ element }) => element.logical_type?.type === "VARIANT")) ?? [];
  if (variant) {
    throw badFile(`the column ${quote(variant.element.name)} holds VARIANT values. Cast it to JSON in the export.`);
  }
  for (const { columns } of groups) {
    if (columns.some((chunk) => chunk.crypto_metadata)) throw badFile(`a column ${ENCRYPTED}`);
    if (columns.some((chunk) => chunk.file_path))
      throw badFile("it only lists other files. Give connection.path a pattern that matches those.");
    const agree = (path: SchemaTree[], at: number) =>
      path.at(-1)?.path.join() === columns[at]?.meta_data?.path_in_schema.join();
    if (columns.length !== paths.length || !paths.every(agree)) throw new Error("its columns aren't the schema's");
  }
  if (groups.reduce((sum, group) => sum + Number(group.num_rows), 0) !== rows)
    throw new Error("its row groups don't add up to its rows");
}

export async function readFooter(input: Input): Promise<Footer> {
  const bytes = await footerBytes(input);
  try {
    const metadata = parquetMetadata(bytes, { geoparquet: false });
    const footer = { schema: parquetSchema(metadata), groups: metadata.row_groups, rows: Number(metadata.num_rows) };
    refuseUnreadable(footer);
    return footer;
  } catch (error) {
    throw asDamage(input.place, error);
  }
}
