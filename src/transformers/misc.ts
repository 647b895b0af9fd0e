import { createHash, hash } from "node:crypto";
import * as z from "zod";
import { parseValue } from "../rows/index.js";
import { mapText, pythonText, textReaders } from "./cells.js";
import { inOut, name, names, oneOf, text } from "./settings.js";
import { described, fieldOf, reader, transformer, withColumn } from "./stage.js";

const sha1 = transformer(
  z
    .strictObject({
      inField: name.optional(),
      inFields: names.optional(),
      outField: name,
      hashWhen: z.enum(["always", "any-value-is-populated", "all-values-are-populated"]).default("always"),
    })
    .refine(...oneOf("inField", "inFields")),
  ({ inField = "", inFields, outField, hashWhen }, columns) => {
    const read = textReaders(columns, inFields ?? [inField], inFields ? "inFields" : "inField");
    return withColumn(columns, { name: outField, type: "text" }, (row) => {
      const values = read(row);
      if (hashWhen === "any-value-is-populated" && !values.some(Boolean)) return null;
      if (hashWhen === "all-values-are-populated" && !values.every(Boolean)) return null;
      return hash("sha1", values.join(""));
    });
  },
);

const samFromDn = transformer(z.strictObject(inOut), (config, columns) =>
  mapText(config, columns, (dn) => {
    const [first = ""] = dn.split(",", 1);
    return first.includes("=") ? first.slice(first.indexOf("=") + 1) : null;
  }),
);

const lookup = transformer(
  z.strictObject({
    ...inOut,
    mapping: z.record(z.string(), text.nullable()),
    caseInsensitive: z.boolean().default(true),
  }),
  (config, columns) => {
    const fold = (value: string) => (config.caseInsensitive ? value.toUpperCase() : value);
    const mapping = new Map(Object.entries(config.mapping).map(([from, to]) => [fold(from), to]));
    return mapText(config, columns, (value) => {
      const mapped = mapping.get(fold(value));
      return mapped === undefined ? value : mapped;
    });
  },
);

const DNS_NAMESPACE = Buffer.from("6ba7b8109dad11d180b400c04fd430c8", "hex");

function uuidV5(value: string): string | null {
  const bytes = createHash("sha1").update(DNS_NAMESPACE).update(value).digest();
  bytes[6] = (bytes.readUInt8(6) & 0x0f) | 0x50;
  bytes[8] = (bytes.readUInt8(8) & 0x3f) | 0x80;
  return parseValue("uuid", bytes.toString("hex", 0, 16)) ?? null;
}

const guid = transformer(
  // The default namespace is V1's, so that identifiers made before stay the same.
  z.strictObject({ inFields: names, outField: name, separator: text.default("|"), namespace: text.default("beetl") }),
  (config, columns) => {
    const readers = config.inFields.map((column) => {
      const field = fieldOf(columns, column, "inFields");
      return reader(field, (cell) => pythonText(field.column, cell));
    });
    return withColumn(columns, { name: config.outField, type: "uuid" }, (row) =>
      uuidV5(`${config.namespace}:${readers.map((read) => read(row)).join(config.separator)}`),
    );
  },
);

export const miscTransformers = {
  "strings.hash": described(
    "The SHA-1, in hex, of the values run together, with NULL as empty. `any-value-is-populated` gives NULL when all are empty, and `all-values-are-populated` when any is.",
    sha1,
  ),
  "misc.sam_from_dn": described("`jo` from `CN=jo,OU=staff`, or NULL.", samFromDn),
  "misc.lookup": described("Replaces the values that are in the map, and leaves the rest.", lookup),
  "misc.guid_from_fields": described(
    "The UUIDv5, in the DNS namespace, of `namespace:` and the joined values. NULL is empty, and booleans are `True` and `False`.",
    guid,
  ),
};
