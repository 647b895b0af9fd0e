import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { join, posix, sep } from "node:path";
import { expect, test } from "vitest";
import { ENTRY_POINTS } from "../../scripts/bundle.js";
import { root } from "../../scripts/project.js";

test("the program starts from its bytecode", () => {
  const folder = join(process.env.ROWTRAIL_BUILD, "bundle");
  const [script, bytecode] = readdirSync(folder).filter((name) => name.startsWith("program.cjs"));
  const check = `const { readFileSync } = require("node:fs");
    new vm.Script(readFileSync("${script}", "utf8"), { cachedData: readFileSync("${bytecode}") }).cachedDataRejected`;
  expect(execFileSync(process.execPath, ["-p", check], { cwd: folder, encoding: "utf8" })).toMatch(/false/);
});

test("the bundle has a file for each module that is found by its URL", () => {
  const found = readdirSync(join(root, "src"), { recursive: true, encoding: "utf8" })
    .filter((file) => file.endsWith(".ts") && !file.startsWith("dashboard"))
    .flatMap((file) => {
      const own = file.replaceAll(sep, "/").slice(0, -".ts".length);
      const urls = readFileSync(join(root, "src", file), "utf8").matchAll(/(?:"([^"]+)\.js", |= )import\.meta\.url/g);
      return [...urls].map(([, other]) => (other ? posix.join(own, "..", other) : own));
    });
  expect(new Set(ENTRY_POINTS)).toEqual(new Set(["cli/main", ...found]));
});
