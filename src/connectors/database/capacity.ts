import type { Column, ColumnType } from "../../rows/index.js";

export type System = "postgresql" | "sqlserver" | "mysql";

/** An index holds 3,072 bytes, and a character may take four. */
export const MYSQL_KEY_LENGTH = 768;

/** What a database type can hold. A limit that is left out doesn't exist. */
export interface Capacity {
  type: ColumnType;
  /** Characters of text, or bytes. */
  length?: number;
  /** Shorter values are filled up to `length`. */
  padded?: boolean;
  /** Digits before the decimal point. */
  whole?: number;
  /** Digits after the point, of a number or of a second. */
  scale?: number;
  /** The least and greatest number, or day. */
  range?: readonly [string, string];
  /** A 4-byte float. */
  single?: boolean;
  /** The ends that a time's text can have, for a clock that ticks more coarsely than its digits. */
  ticks?: { pattern: RegExp; step: string };
  /** Read and written as text, in a syntax that only the server knows. */
  opaque?: boolean;
  /** `length` counts bytes of UTF-8. */
  inBytes?: boolean;
  /** A document's numbers are kept as doubles, or as 64-bit integers. */
  doubles?: boolean;
  /** The values within an opaque one. */
  parts?: Parts;
}

/** A database's type. */
export interface Typed {
  /** As the database spells it, with aliases and domains resolved. */
  native: string;
  capacity: Capacity;
  /** It was defined by a user or an extension, so another database may lack it. */
  custom?: boolean;
}

export interface Parts {
  /** A multirange counts as a range. */
  form: "array" | "range" | "record";
  /** One type, except in a record. */
  of: Typed[];
  /** What parts an array's elements. */
  delimiter: string;
}

function signed(bits: number): Capacity {
  const limit = 2n ** BigInt(bits - 1);
  return { type: "integer", range: [String(-limit), String(limit - 1n)], whole: String(limit).length, scale: 0 };
}

function unsigned(bits: number): Capacity {
  const most = String(2n ** BigInt(bits) - 1n);
  return { type: "integer", range: ["0", most], whole: most.length, scale: 0 };
}

/** The narrowest of the usual signed integers that holds a range. */
export function integerBits([, most]: readonly [string, string]): 16 | 32 | 64 | undefined {
  return ([16, 32, 64] as const).find((bits) => BigInt(most) < 2n ** BigInt(bits - 1));
}

type Rule = (first: number | undefined, second: number | undefined) => Capacity;

const decimal: Rule = (precision, scale = 0) =>
  precision === undefined ? { type: "decimal" } : { type: "decimal", whole: precision - scale, scale };
const varying: Rule = (length) => ({ type: "text", length });
const padded: Rule = (length) => ({ type: "text", length, padded: true });

const COMMON: Record<string, Rule> = {
  smallint: () => signed(16),
  bigint: () => signed(64),
  numeric: decimal,
  real: () => ({ type: "float", single: true }),
  text: varying,
  date: () => ({ type: "date" }),
  json: () => ({ type: "json" }),
};

const MYSQL_INTEGERS = Object.entries({ tinyint: 8, smallint: 16, mediumint: 24, int: 32, bigint: 64 });
const MYSQL_SIZES = Object.entries({ tiny: 2 ** 8 - 1, "": 2 ** 16 - 1, medium: 2 ** 24 - 1, long: undefined });
/** Their bytes are a reference system and then well-known binary, or a vector's floats. */
const MYSQL_BYTES = /^(geom\w+|(multi)?(point|linestring|polygon)|vector)\b/;

const MYSQL: Record<string, Rule> = {
  ...Object.fromEntries(MYSQL_INTEGERS.map(([name, bits]) => [name, () => signed(bits)])),
  ...Object.fromEntries(MYSQL_INTEGERS.map(([name, bits]) => [`${name} unsigned`, () => unsigned(bits)])),
  ...Object.fromEntries(
    MYSQL_SIZES.map(([size, length]) => [`${size}text`, () => ({ type: "text", length, inBytes: true })]),
  ),
  ...Object.fromEntries(
    MYSQL_SIZES.map(([size, length]) => [`${size}blob`, () => ({ type: "binary", length, inBytes: true })]),
  ),
  tinyint: (width) => (width === 1 ? { type: "boolean" } : signed(8)),
  bit: (bits = 1) => (bits === 1 ? { type: "boolean" } : unsigned(bits)),
  year: () => ({ type: "integer", range: ["0", "2155"], whole: 4, scale: 0 }),
  decimal,
  "decimal unsigned": (precision = 10, scale = 0) => ({
    ...decimal(precision, scale),
    range: ["0", "9".repeat(precision)],
  }),
  float: () => ({ type: "float", single: true }),
  "float unsigned": () => ({ type: "float", single: true }),
  double: () => ({ type: "float" }),
  "double unsigned": () => ({ type: "float" }),
  char: padded,
  varchar: varying,
  binary: (length) => ({ type: "binary", length, padded: true }),
  varbinary: (length) => ({ type: "binary", length }),
  date: () => ({ type: "date" }),
  time: (scale = 0) => ({ type: "time", scale }),
  datetime: (scale = 0) => ({ type: "timestamp", scale }),
  timestamp: (scale = 0) => ({ type: "timestamptz", scale }),
  json: () => ({ type: "json", doubles: true }),
  uuid: () => ({ type: "uuid" }),
};

const RULES: Record<System, Record<string, Rule>> = {
  mysql: MYSQL,
  postgresql: {
    ...COMMON,
    integer: () => signed(32),
    money: () => ({ type: "decimal", whole: 17, scale: 2 }),
    "double precision": () => ({ type: "float" }),
    boolean: () => ({ type: "boolean" }),
    "character varying": varying,
    character: padded,
    bpchar: padded,
    citext: varying,
    name: () => ({ type: "text", length: 63, inBytes: true }),
    '"char"': () => ({ type: "text", length: 1, inBytes: true }),
    "time without time zone": (scale = 6) => ({ type: "time", scale }),
    "timestamp without time zone": (scale = 6) => ({ type: "timestamp", scale }),
    "timestamp with time zone": (scale = 6) => ({ type: "timestamptz", scale }),
    uuid: () => ({ type: "uuid" }),
    bytea: () => ({ type: "binary" }),
    jsonb: () => ({ type: "json" }),
  },
  sqlserver: {
    ...COMMON,
    tinyint: () => ({ type: "integer", range: ["0", "255"], whole: 3, scale: 0 }),
    int: () => signed(32),
    decimal,
    money: () => ({ ...decimal(19, 4), range: ["-922337203685477.5808", "922337203685477.5807"] }),
    smallmoney: () => ({ ...decimal(10, 4), range: ["-214748.3648", "214748.3647"] }),
    float: () => ({ type: "float" }),
    bit: () => ({ type: "boolean" }),
    varchar: varying,
    nvarchar: varying,
    ntext: varying,
    char: padded,
    nchar: padded,
    time: (scale = 7) => ({ type: "time", scale }),
    datetime2: (scale = 7) => ({ type: "timestamp", scale }),
    datetimeoffset: (scale = 7) => ({ type: "timestamptz", scale }),
    datetime: () => ({
      type: "timestamp",
      scale: 3,
      range: ["1753-01-01", "9999-12-31"],
      ticks: { pattern: /:\d\d(\.\d\d?|\.\d\d[037]0*)?$/, step: "1/300 of a second" },
    }),
    smalldatetime: () => ({
      type: "timestamp",
      scale: 0,
      range: ["1900-01-01", "2079-06-06"],
      ticks: { pattern: /:00(\.0+)?$/, step: "a minute" },
    }),
    sql_variant: () => ({ type: "text", length: 4000, opaque: true }),
    uniqueidentifier: () => ({ type: "uuid" }),
    binary: (length) => ({ type: "binary", length, padded: true }),
    varbinary: (length) => ({ type: "binary", length }),
    image: () => ({ type: "binary" }),
    rowversion: () => ({ type: "binary", length: 8, padded: true }),
  },
};

/** Text as a padded column gives it back. */
export function unpadded(text: string): string {
  let end = text.length;
  while (text[end - 1] === " ") end--;
  return text.slice(0, end);
}

/** `numeric` for `numeric(10,2)`. */
export function baseName(native: string): string {
  return native.replace(/\([^)]*\)/, "");
}

const RANGES_OF = new Map([
  ["int4", "integer"],
  ["int8", "bigint"],
  ["num", "numeric"],
  ["date", "date"],
  ["ts", "timestamp without time zone"],
  ["tstz", "timestamp with time zone"],
]);

/** The parts of Postgres's own arrays and ranges, which their names show. */
function partsOf(native: string): Parts | undefined {
  const isArray = native.endsWith("[]");
  const part = isArray ? native.slice(0, -2) : RANGES_OF.get(/^(\w+?)(?:multi)?range$/.exec(native)?.[1] ?? "");
  if (part === undefined) return undefined;
  const of = [{ native: part, capacity: capacityOf("postgresql", part) }];
  return { form: isArray ? "array" : "range", of, delimiter: part === "box" ? ";" : "," };
}

export function capacityOf(system: System, native: string): Capacity {
  if (system === "mysql" && /^(enum|set)\(/.test(native))
    return { type: "text", length: native[0] === "e" ? 255 : undefined };
  if (system === "mysql" && MYSQL_BYTES.test(native)) return { type: "binary" };
  const name = baseName(native);
  const [first, second] = /\((\d+)(?:, ?(-?\d+))?\)/.exec(native)?.slice(1) ?? [];
  const rule = Object.hasOwn(RULES[system], name) ? RULES[system][name] : undefined;
  const number = (digits: string | undefined) => (digits === undefined ? undefined : Number(digits));
  return rule?.(number(first), number(second)) ?? { type: "text", opaque: true, parts: partsOf(native) };
}

/** What a source column may hold: its database's limits if they are known, or else anything of its type. */
export function sourceCapacity({ type, native }: Column): Capacity {
  const known = native && Object.hasOwn(RULES, native.system);
  const capacity = known ? capacityOf(native.system as System, native.type) : undefined;
  return capacity?.type === type ? capacity : { type };
}

/** What an integer of unknown range is taken to need. */
const BIGINT_DIGITS = 19;

const atMost = (inner: number | undefined, outer: number | undefined) => (inner ?? Infinity) <= (outer ?? Infinity);

const holdsRange = (outer: Capacity["range"], inner: Capacity["range"]) =>
  !outer || !inner || (BigInt(outer[0]) <= BigInt(inner[0]) && BigInt(inner[1]) <= BigInt(outer[1]));

/** Whether every value of `inner` is sure to fit `outer`. */
export function covers(outer: Capacity, inner: Capacity): boolean {
  if (outer.type === "text" && !outer.opaque && outer.length === undefined) return true;
  const [outerPart, innerPart] = [outer, inner].map(({ parts }) => (parts?.form === "array" ? parts.of[0] : undefined));
  if (outerPart) return innerPart !== undefined && covers(outerPart.capacity, innerPart.capacity);
  if (outer.type !== inner.type && !(outer.type === "decimal" && inner.type === "integer")) return false;
  return (
    atMost(inner.length, outer.length) &&
    atMost(inner.whole ?? (inner.type === "integer" ? BIGINT_DIGITS : undefined), outer.whole) &&
    atMost(inner.type === "integer" ? 0 : inner.scale, outer.scale) &&
    (!outer.single || inner.single === true) &&
    (outer.type !== "integer" || holdsRange(outer.range, inner.range)) &&
    (!outer.opaque || inner.opaque === true) &&
    (!outer.ticks || outer.ticks.step === inner.ticks?.step)
  );
}

const FAMILIES: ColumnType[][] = [
  ["integer", "decimal", "float", "boolean"],
  ["date", "timestamp", "timestamptz"],
];

/** Whether some values of one type are also values of another. */
export function convertible(from: ColumnType, to: ColumnType): boolean {
  if (from === to || [from, to].some((type) => type === "text" || type === "json")) return true;
  return FAMILIES.some((family) => family.includes(from) && family.includes(to));
}

const greater = (a: number | undefined, b: number | undefined) =>
  a === undefined || b === undefined ? undefined : Math.max(a, b);

/** The least that holds the values of both, short of turning them into text. */
export function union(a: Capacity, b: Capacity): Capacity | undefined {
  if (a.opaque) return undefined;
  const types = new Set([a.type, b.type]);
  const limits = { whole: greater(a.whole, b.whole), scale: greater(a.scale, b.scale) };
  if (types.size === 1) return { type: a.type, length: greater(a.length, b.length), ...limits };
  if (types.has("integer") && types.has("decimal")) return { type: "decimal", ...limits };
  if (a.type === "date" && b.type === "timestamp") return { type: "timestamp", scale: b.scale };
  return undefined;
}
