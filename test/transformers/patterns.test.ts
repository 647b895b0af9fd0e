// biome-ignore-all lint/suspicious/noTemplateCurlyInString: replacements name their groups this way
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { expect, onTestFinished, test, vi } from "vitest";
import { mapped } from "./helpers.js";

test.each([
  ["(\\w+) (\\w+)", "$2 ${1}x", "Åsa Öberg", "Öberg Åsax"],
  ["(?P<year>\\d{4})-(?<month>\\d\\d)", "${month}/$year $$", "2026-03", "03/2026 $"],
  ["(a)|(b)", "[$2]", "ab", "[][b]"],
  ["a", "$1 $&", "banana", "b$1 $&n$1 $&n$1 $&"],
  ["\\d", "#", "1٣x", "##x"],
  ["\\s+", "_", "a\u00a0\u2003b", "a_b"],
  ["[^\\W_]+", "x", "å_ö-1", "x_x-x"],
  ["\\p{Lu}", "*", "aÄb", "a*b"],
  ["(?i)ÅR", "year", "år", "year"],
  ["\\bön\\b", "X", "ön kön öns ön", "X kön öns X"],
  ["\\b(.)(\\w*)", "$1.", "åke", "å."],
  [".", "x", "😀a", "xx"],
  ["x*", "-", "axb😀", "-a-b-😀-"],
  ["", "-", "a😀", "-a-😀-"],
  ["a$", "b", "a\n", "a\n"],
  ["\\u00e5", "a", "å", "a"],
])("replacing %j by %j in %j", async (query, replace, text, expected) => {
  expect(await mapped("regex.replace", { query, replace }, [text, null])).toEqual([expected, null]);
});

test.each(["a", "[a]"])("maxN limits the replacements of %s", async (query) => {
  const replaced = async (maxN) => (await mapped("regex.replace", { query, replace: "b", maxN }, ["aaa"]))[0];
  expect(await Promise.all([0, 1, 2, -1].map(replaced))).toEqual(["aaa", "baa", "bba", "bbb"]);
});

test("match_single gives the first group of the first match", async () => {
  const cells = ["a12 b34", "none", "a", null];
  expect(await mapped("regex.match_single", { query: "[ab](\\d+)?" }, cells)).toEqual(["12", null, null, null]);
});

test.each([
  ["regex.replace", { query: "(a", replace: "" }, /query "\(a" isn't a valid pattern/],
  ["regex.replace", { query: "a(?=b)", replace: "" }, /lookaround and backreferences/],
  ["regex.replace", { query: "(a)\\1", replace: "" }, /lookaround and backreferences/],
  ["regex.replace", { query: "(a)", replace: "$1st" }, /"\$1st", and the pattern has no such group/],
  ["regex.replace", { query: "[a-z&&b]", replace: "" }, /"&&" inside \[...\] isn't supported/],
  ["regex.match_single", { query: "a+" }, /query has no group/],
  ["strings.match_contains", { match: "((a{1000}){1000}){1000}" }, /isn't a valid pattern/],
])("%s refuses %j before any row", async (transformer, config, message) => {
  await expect(mapped(transformer, config, [])).rejects.toThrow(message);
});

test.each(["^(a+)+$", "^(a|aa)*$", "^(\\w+\\s?)*$", "(.*a){20}$"])(
  "%s finishes on text that defeats a backtracking search",
  async (match) => {
    expect(await mapped("strings.match_contains", { match }, [`${"a".repeat(5000)}!`])).toEqual(["false"]);
  },
);

test("gives up on a value whose matches take too long to find", async () => {
  let now = 0;
  const clock = vi.spyOn(performance, "now").mockImplementation(() => (now += 1000));
  onTestFinished(() => clock.mockRestore());
  await expect(mapped("regex.replace", { query: "a*b|a", replace: "" }, ["a".repeat(100)])).rejects.toThrow(
    /column "v": finding every match .* takes over 10 seconds/,
  );
});

test("the pattern engine loads only for a step that needs it", () => {
  const refuse = `export const resolve = (name, context, next) => name === "re2js" ? Promise.reject(new Error("loaded")) : next(name, context)`;
  const script = `
    (await import("node:module")).register(${JSON.stringify(`data:text/javascript,${encodeURIComponent(refuse)}`)});
    const { compileTransform } = await import("${pathToFileURL(join(process.env.ROWTRAIL_BUILD, "transformers/transform.js"))}");
    for (const search of ["plain", "pat+ern"]) {
      const steps = [{ transformer: "strings.replace", config: { inField: "v", search, replace: "" } }];
      console.log(await compileTransform(steps, [{ name: "v", type: "text" }]).then(() => "not loaded", (error) => error.cause.message));
    }`;
  const printed = execFileSync(process.execPath, ["--input-type=module", "-e", script], { encoding: "utf8" });
  expect(printed).toBe("not loaded\nloaded\n");
});
