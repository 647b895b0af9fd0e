import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync, statSync } from "node:fs";
import { join, posix, sep } from "node:path";
import { expect, test } from "vitest";
import { ENTRY_POINTS } from "../../scripts/bundle.js";
import { root } from "../../scripts/project.js";

test("a command leaves bytecode that its next start takes", () => {
  const folder = join(process.env.ROWTRAIL_BUILD, "bundle/.bytecode");
  const writtenAfterRun = () => {
    execFileSync(process.execPath, [join(process.env.ROWTRAIL_BUILD, "cli/main.js"), "help"]);
    return statSync(
      join(
        folder,
        readdirSync(folder).find((name) => name.endsWith("-help")),
      ),
    ).ino;
  };
  expect(writtenAfterRun()).toBe(writtenAfterRun());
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
