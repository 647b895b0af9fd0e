import fc from "fast-check";

const PIECES = [
  ...'",;|\t\n\r \0\\\x1a\ufeff\u00a0\u2028=é😀',
  "\r\n",
  "NULL",
  "sep=;",
  "Total",
  "id",
  "007",
  "1,234",
  "a",
];
export const awkwardText = fc.array(fc.constantFrom(...PIECES), { maxLength: 5 }).map((pieces) => pieces.join(""));

const moment = fc
  .date({ min: new Date("0001-01-02"), max: new Date("9999-12-30"), noInvalidDate: true })
  .map((date) => date.toISOString());
const integer = fc.oneof(fc.integer({ min: -999, max: 999 }), fc.bigInt()).map(String);

const CELLS = {
  text: fc.oneof(awkwardText, fc.string({ unit: "binary", maxLength: 8 })),
  integer,
  decimal: fc
    .tuple(integer, fc.constantFrom("", ".5", ".234", ".100", ".00000000000000000001"))
    .map((parts) => parts.join("")),
  float: fc.oneof(fc.double(), fc.constantFrom(1.234, 1e21, 1e-7)).map(String),
  boolean: fc.boolean().map(String),
  date: moment.map((text) => text.slice(0, 10)),
  time: moment.map((text) => `${text.slice(11, 23)}456`),
  timestamp: moment.map((text) => text.slice(0, 23)),
  timestamptz: fc.tuple(moment, fc.constantFrom("Z", "+05:30")).map(([text, zone]) => text.slice(0, 23) + zone),
  uuid: fc.uuid(),
  binary: fc.uint8Array({ maxLength: 6 }).map((bytes) => Buffer.from(bytes).toString("base64")),
  json: fc
    .oneof(awkwardText, fc.integer(), fc.dictionary(awkwardText, fc.boolean()))
    .map((value) => JSON.stringify(value)),
};

/** Columns of any types and names. The first, a text, is the key. */
export const anyColumns = fc
  .uniqueArray(
    fc.record({
      name: fc.oneof(awkwardText.filter(Boolean), fc.constantFrom("id", "ID", "name", "2026")),
      type: fc.constantFrom(...Object.keys(CELLS)),
    }),
    { minLength: 1, maxLength: 6, selector: ({ name }) => name },
  )
  .map((columns) => columns.map(({ name, type }, index) => ({ name, type: index === 0 ? "text" : type })));

export function anyRows(columns, keys = awkwardText) {
  const cells = columns.slice(1).map(({ type }) => fc.option(CELLS[type], { freq: 4 }));
  return fc.uniqueArray(fc.tuple(keys, ...cells), { maxLength: 8, selector: ([key]) => key });
}
