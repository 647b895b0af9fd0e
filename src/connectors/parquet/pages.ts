import { brotliDecompressSync, crc32, gunzipSync } from "node:zlib";
import type { ColumnMetaData, Compressors, PageHeader, SchemaTree } from "hyparquet";
import { parquetHeader } from "hyparquet/src/column.js";
import { DEFAULT_PARSERS } from "hyparquet/src/convert.js";
import { decompressPage, readDataPage, readDataPageV2 } from "hyparquet/src/datapage.js";
import { readPlain } from "hyparquet/src/plain.js";
import { getMaxDefinitionLevel } from "hyparquet/src/schema.js";
import type { ColumnDecoder } from "hyparquet/src/types.js";
import { decompressLz4, decompressLz4Raw, decompressZstd } from "hyparquet-compressors";
import type { Cell } from "../../rows/index.js";
import { badFile } from "../files/input.js";
import type { Stored, ValueKind } from "./values.js";

// The library's own reader unpacks a whole row group, gigabytes for a million rows, and ignores checksums.
// So we walk the pages, and it decodes each.

/** Hadoop puts two sizes before an LZ4 block, and fastparquet doesn't. The library's test for them overflows. */
function hasHadoopFrame(bytes: Uint8Array, size: number): boolean {
  const { view } = readerOf(bytes);
  return bytes.length > 8 && view.getUint32(0) <= size && view.getUint32(4) <= bytes.length - 8;
}

/** Snappy is built into the library. */
const COMPRESSORS: Compressors = {
  GZIP: (bytes, size) => gunzipSync(bytes, { maxOutputLength: size || 1 }),
  BROTLI: (bytes, size) => brotliDecompressSync(bytes, { maxOutputLength: size || 1 }),
  ZSTD: (bytes) => decompressZstd(bytes),
  LZ4: (bytes, size) => (hasHadoopFrame(bytes, size) ? decompressLz4 : decompressLz4Raw)(bytes, size),
  LZ4_RAW: decompressLz4Raw,
};

/** What one row group holds of a field that has no fields of its own. */
export interface Chunk {
  bytes: Uint8Array;
  metadata: ColumnMetaData;
}

interface Page {
  count: number;
  /** Empty where the schema leaves no choice. */
  definitionLevels: ArrayLike<number>;
  repetitionLevels: ArrayLike<number>;
  /** The values that aren't NULL, or their places in the dictionary. */
  dataPage: ArrayLike<Stored>;
  dictionary: string[] | undefined;
}

const readerOf = (bytes: Uint8Array) => ({
  view: new DataView(bytes.buffer, bytes.byteOffset, bytes.byteLength),
  offset: 0,
});

function decoderOf({ codec, type, path_in_schema }: ColumnMetaData, schemaPath: SchemaTree[]): ColumnDecoder {
  const element = schemaPath.at(-1)?.element;
  if (element?.type !== type) throw new Error("its type isn't the schema's");
  if (codec === "LZO") throw badFile("it is compressed with LZO. Export it again with Snappy, gzip or zstd.");
  const common = {
    codec,
    schemaPath,
    pathInSchema: path_in_schema,
    parsers: DEFAULT_PARSERS,
    compressors: COMPRESSORS,
  };
  // The library loses the day of an INT96 whose time is negative.
  if (type === "INT96") return { ...common, type: "FIXED_LEN_BYTE_ARRAY", element: { ...element, type_length: 12 } };
  return { ...common, type, element };
}

function* storedPages({ bytes, metadata }: Chunk): Generator<{ header: PageHeader; packed: Uint8Array }> {
  for (const reader = readerOf(bytes); reader.offset < bytes.length; ) {
    const header = parquetHeader(reader);
    const packed = bytes.subarray(reader.offset, reader.offset + header.compressed_page_size);
    reader.offset += packed.length;
    if (
      packed.length !== header.compressed_page_size ||
      header.uncompressed_page_size > metadata.total_uncompressed_size
    )
      throw new Error("a page is larger than its column");
    if (header.crc !== undefined && header.crc >>> 0 !== crc32(packed)) throw new Error("a page fails its checksum");
    yield { header, packed };
  }
}

function* pagesOf(chunk: Chunk, path: SchemaTree[], kind: ValueKind): Generator<Page, undefined> {
  const decoder = decoderOf(chunk.metadata, path);
  let left = Number(chunk.metadata.num_values);
  let dictionary: string[] | undefined;
  for (const { header, packed } of storedPages(chunk)) {
    const unpack = () => decompressPage(packed, header.uncompressed_page_size, decoder.codec, COMPRESSORS);
    const { data_page_header: first, data_page_header_v2: second, dictionary_page_header: words } = header;
    if (words) {
      const values = readPlain(readerOf(unpack()), decoder.type, words.num_values, decoder.element.type_length);
      dictionary = Array.from<Stored, string>(values, kind.cell);
    }
    const data = first ?? second;
    if (!data?.num_values) continue;
    left -= data.num_values;
    if (left < 0 || data.num_values < 0) break;
    yield {
      ...(first ? readDataPage(unpack(), first, decoder) : readDataPageV2(packed, header, decoder)),
      count: data.num_values,
      dictionary: data.encoding.endsWith("_DICTIONARY") ? (dictionary ?? []) : undefined,
    };
    if (left === 0) return;
  }
  if (left !== 0) throw new Error("its pages don't hold the stated number of values");
}

/** Goes through a chunk's entries, with one page unpacked at a time. An entry is a value, a NULL or an empty list. */
export interface Cursor {
  /** How many of the optional and repeated fields on the way to the next entry are present. */
  definition(): number;
  /** The depth of the list that the next entry continues, or 0 if it starts a row. */
  repetition(): number;
  take(): Cell;
  ended(): boolean;
}

export function cursorOn(chunk: Chunk, path: SchemaTree[], kind: ValueKind): Cursor {
  const pages = pagesOf(chunk, path, kind);
  const present = getMaxDefinitionLevel(path);
  let page: Page | undefined;
  let [entry, value] = [0, 0];

  function current(): Page | undefined {
    if (page && entry < page.count) return page;
    [page, entry, value] = [pages.next().value, 0, 0];
    return page;
  }

  const definition = () => current()?.definitionLevels[entry] ?? present;
  return {
    definition,
    repetition: () => current()?.repetitionLevels[entry] ?? 0,
    ended: () => !current(),
    take() {
      const level = definition();
      entry++;
      if (level < present) return null;
      const stored = page?.dataPage[value++];
      const cell = page?.dictionary
        ? page.dictionary[Number(stored)]
        : stored === undefined
          ? stored
          : kind.cell(stored);
      if (cell === undefined) throw new Error("a value is missing");
      return cell;
    },
  };
}
