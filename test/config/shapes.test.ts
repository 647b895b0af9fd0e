import fc from "fast-check";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { load, WITH_EVERY_KEY, WITHOUT_KEY_OR_COLUMNS, withGroup, withSource } from "./files.js";

const env = { HOOK_URL: "https://chat.example/h", REPORTING_TOKEN: "12345678" };
const rest = withSource(
  "Rest",
  "{settings: {base_url: 'https://api.example', authentication: {basic: true, basic_user: u, basic_pass: p}}}",
  "{listRequest: {path: /a, query: {q: 1}, pagination: {type: cursor, cursorPath: c}}}, comparisonColumns: [{id: Int8}]",
);

const group = withGroup(
  "sourceConfig: {readThroughPolicies: true}",
  "destinationConfig: {schema: s}",
  'tables: ["*", {table: a, renamedFrom: b, gate: {mode: manual}, destinationConfig: {table: c}}]',
);

function pathsIn(value) {
  if (typeof value !== "object" || value === null) return [];
  return Object.entries(value).flatMap(([key, member]) => [[key], ...pathsIn(member).map((path) => [key, ...path])]);
}

test("a value of the wrong shape, anywhere, gives a located problem and never a crash", async () => {
  const places = [WITH_EVERY_KEY, WITHOUT_KEY_OR_COLUMNS, rest, group].flatMap((text) =>
    pathsIn(parse(text)).map((path) => ({ text, path })),
  );
  const shapes = [
    undefined,
    null,
    "",
    "constructor",
    -1,
    1e30,
    true,
    [],
    [null],
    [[]],
    {},
    { toString: 1 },
    [{ toString: 1 }],
  ];
  let refused = 0;
  await fc.assert(
    fc.asyncProperty(fc.constantFrom(...places), fc.constantFrom(...shapes), async ({ text, path }, shape) => {
      const config = parse(text);
      path.slice(0, -1).reduce((parent, key) => parent[key], config)[path.at(-1)] = shape;
      await load(JSON.stringify(config), env).catch((error) => {
        refused++;
        expect(error).toMatchObject({ code: "BAD_CONFIG", message: expect.stringMatching(/rowtrail\.yaml:1:\d+: \S/) });
        expect(error.message).not.toMatch(/\0|undefined|\[object/);
      });
    }),
    { seed: 11, numRuns: 400 },
  );
  expect(refused).toBeGreaterThan(200);
});
