import { readFileSync } from "node:fs";
import { buildSchema, findBreakingChanges } from "graphql";
import { expect, test } from "vitest";
import { printedSchema } from "../../src/api/schema/index.js";
import { migrationDigests, releases } from "./fixtures.js";

test.each(releases())("the GraphQL schema breaks nothing that was released with $format", ({ read }) => {
  expect(findBreakingChanges(buildSchema(read("schema.graphql")), buildSchema(printedSchema()))).toEqual([]);
});

test.each(releases())("the migrations of $format are unchanged, and still come first", ({ migrations }) => {
  const advice = "A released migration is never edited: add a new one";
  expect(migrationDigests().slice(0, migrations.length), advice).toEqual(migrations);
});

test("today's format has a stored sample, with every type of event", () => {
  const newest = releases().find(({ format }) => format === `format-${migrationDigests().length}`);
  expect(newest, "Run `npm run release-fixtures`").toBeDefined();
  const source = readFileSync(new URL("../../src/log/event-types.ts", import.meta.url), "utf8");
  const declared = /^export interface EventData \{$(.*?)^\}$/ms.exec(source)[1].match(/(?<=^ {2})\w+(?=:)/gm);
  const stored = newest
    .read("store.sql")
    .match(/(?<=^INSERT INTO rowtrail\.events .*? VALUES .*?')[A-Z][a-z]+[A-Za-z]*(?=', '\d{4}-)/gm);
  expect(new Set(stored), "Tell of each in story.js").toEqual(new Set(declared));
});
