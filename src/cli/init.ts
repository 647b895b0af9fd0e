import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, isAbsolute, join, relative, sep } from "node:path";
import { pathToFileURL } from "node:url";
import { messageOf, packageRoot, RowtrailError, visible } from "../base/index.js";
import { badUsage } from "./exit.js";
import { nextCommand } from "./next-command.js";
import { type CommonOptions, configPath } from "./options.js";
import { print, printJson } from "./output.js";
import { table } from "./table.js";

const SAMPLE = "sample-customers.csv";
const SAMPLE_COPY = "sample-customers-copy.csv";

const starter = (name: string) => readFileSync(join(packageRoot, "examples/starter", name), "utf8");

/** Relative when Rowtrail is installed inside the project, so that the line holds for everyone who clones it. */
function schemaAddress(directory: string): string {
  const schema = join(packageRoot, "rowtrail.schema.json");
  const path = relative(directory, schema);
  return path.startsWith("..") || isAbsolute(path) ? pathToFileURL(schema).href : `./${path.replaceAll(sep, "/")}`;
}

function writeAllOrNone(files: Map<string, string>): void {
  const written: string[] = [];
  for (const [path, content] of files) {
    try {
      mkdirSync(dirname(path), { recursive: true });
      writeFileSync(path, content, { flag: "wx" });
      written.push(path);
    } catch (error) {
      for (const each of written) rmSync(each);
      throw new RowtrailError("INIT_FAILED", `${path} can't be written (${messageOf(error)}). Choose another folder.`);
    }
  }
}

export async function init(options: CommonOptions): Promise<void> {
  const path = configPath(options);
  const directory = dirname(path);
  const [sample, copy] = [join(directory, SAMPLE), join(directory, SAMPLE_COPY)];
  const taken = [path, sample, copy].find(existsSync);
  if (taken) {
    throw new RowtrailError(
      "FILE_EXISTS",
      `${taken} exists, and init never overwrites. Move it, or use another folder.`,
    );
  }
  if (/\.json$/i.test(path)) throw badUsage("The starter has comments, which JSON can't hold. Name a .yaml file.");
  const yaml = starter("rowtrail.yaml").replace(/(?<=\$schema=).*/, () => schemaAddress(directory));
  writeAllOrNone(
    new Map([
      [path, yaml],
      [sample, starter(SAMPLE)],
    ]),
  );
  if (options.json) return printJson({ files: [path, sample] });
  const steps = [
    [`  ${nextCommand(options, "sync")}`, "Copy the sample. Then edit it, and sync again"],
    [`  ${nextCommand(options, "history", "customers", 3)}`, "See what happened to a row"],
    [`  ${nextCommand(options, "serve")}`, "Open the dashboard and the API"],
  ];
  await print(`Wrote ${visible(path)} and ${visible(sample)}. Next:`, ...table(steps));
}
