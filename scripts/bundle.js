// Bundles the program. Node takes longer to find and link hundreds of small modules than a small sync takes to run.
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { basename, dirname, join, relative, sep } from "node:path";
import { build } from "esbuild";
import { readJson, root } from "./project.js";

const source = join(root, "src");

/** The modules that are found by URL rather than imported. Each keeps the path that it has under src/. */
export const ENTRY_POINTS = [
  "cli/main",
  "connectors/csv/decoder",
  "connectors/json/decoder",
  "connectors/postgresql/decoder",
  "worker/thread-main",
  "store/embedded/initdb",
  "store/embedded/owner",
  "history/read/declared-decoder",
  "history/stage/encode-thread",
];

/** CommonJS libraries require Node's own modules. */
const REQUIRE = 'import { createRequire as requireAt } from "node:module"; const require = requireAt(import.meta.url);';

const NAMED = /(?:import|export) \{([^}]*)\} from "(\.[^"]*)";/g;
const namesIn = (list) => list.split(",").map((name) => name.trim());

/** Imports past a module's index.ts. Chunks are cut by what imports reach, so each command would load whole modules. */
function pastIndexes(path, text) {
  return text.replace(NAMED, (statement, list, from) => {
    const index = join(dirname(path), from).replace(/\.js$/, ".ts");
    if (dirname(dirname(index)) !== source || basename(index) !== "index.ts") return statement;
    const exported = [...readFileSync(index, "utf8").matchAll(NAMED)];
    const fileOf = (name) => exported.find((each) => namesIn(each[1]).includes(name.split(" ")[0]))[2];
    return namesIn(list)
      .filter((name) => name !== "" && !name.startsWith("type "))
      .map((name) => `import { ${name} } from "${from.replace("index.js", fileOf(name))}";`)
      .join("");
  });
}

/** Code that has moved into chunks/ still sees the `import.meta.url` of a file of its own. */
function withOwnUrl(path, text) {
  const own = relative(source, path).replaceAll(sep, "/").replace(/\.ts$/, ".js");
  return text.replaceAll("import.meta.url", String.raw`import.meta.url.replace(/\/chunks\/[^/]+$/, "/${own}")`);
}

const ourSource = {
  name: "our-source",
  setup(bundler) {
    bundler.onLoad({ filter: /\.ts$/ }, ({ path }) => ({
      contents: withOwnUrl(path, pastIndexes(path, readFileSync(path, "utf8"))),
      loader: "ts",
    }));
  },
};

/** The licence of each library that has code in the bundle. */
function notices(inputs) {
  const folders = new Set(inputs.flatMap((path) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? []));
  return [...folders].sort().map((folder) => {
    const { name, version, license } = readJson(folder, "package.json");
    const file = readdirSync(join(root, folder)).find((each) => /^(un)?licen[cs]e/i.test(each));
    if (!file && license !== "Unlicense") throw new Error(`${name} has no licence text, so it can't be bundled.`);
    return `${name} ${version} (${license})\n\n${file ? readFileSync(join(root, folder, file), "utf8").trim() : ""}\n`;
  });
}

/**
 * Our `dependencies` are left out, and any other library goes in. Entry points share chunks, so a thread has one copy
 * of each module.
 */
export async function bundle(outdir) {
  const { metafile } = await build({
    absWorkingDir: root,
    entryPoints: ENTRY_POINTS.map((name) => join(source, `${name}.ts`)),
    outbase: source,
    outdir,
    chunkNames: "chunks/[name]-[hash]",
    bundle: true,
    splitting: true,
    format: "esm",
    platform: "node",
    target: "node20.19",
    external: Object.keys(readJson("package.json").dependencies),
    banner: { js: REQUIRE },
    plugins: [ourSource],
    metafile: true,
    logLevel: "warning",
  });
  writeFileSync(join(outdir, "licenses.txt"), notices(Object.keys(metafile.inputs)).join(`\n${"-".repeat(80)}\n\n`));
}
