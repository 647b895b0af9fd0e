// The rules for imports. Those of types alone count too.
const swc = require("@swc/core");

// TypeScript 7 can't be used as a library, so swc parses. dependency-cruiser doesn't tell it which files have JSX.
const { parseFileSync } = swc;
swc.parseFileSync = (path, options) => parseFileSync(path, { ...options, tsx: path.endsWith(".tsx") });

/** A module imports only those before it. */
const MODULES =
  "base rows transformers gate config connectors store history delivery runs audit worker app api cli".split(" ");

const anyOf = (names) => `(${names.join("|")})`;
const INDEX = String.raw`^src/[^/]+/index\.ts$`;

const forbidden = [
  ...MODULES.map((name, at) => ({
    name: "direction",
    comment: `${name} may import only the modules before it in MODULES.`,
    from: { path: `^src/${name}/` },
    to: { pathNot: [`^src/${anyOf(MODULES.slice(0, at + 1))}/`, "node_modules/"], dependencyTypes: ["local"] },
  })),
  {
    name: "unknown-module",
    comment: "Give a new module its place in MODULES.",
    from: { path: "^src/", pathNot: `^src/${anyOf([...MODULES, "dashboard"])}/` },
    to: {},
  },
  {
    name: "cycle",
    comment: "Move what both files need into one of them, or into a third.",
    from: { path: "^src/" },
    to: { circular: true },
  },
  {
    name: "past-index",
    comment: "Modules meet only through index.ts.",
    from: { path: "^src/([^/]+)/" },
    to: { path: "^src/", pathNot: ["^src/$1/", INDEX] },
  },
  {
    name: "dashboard-alone",
    comment: "The dashboard speaks only GraphQL.",
    from: { path: "^src/dashboard/" },
    to: { path: "^src/", pathNot: "^src/dashboard/" },
  },
  {
    name: "test-past-index",
    comment: "A test sees the inside of its own folder's module only.",
    from: { path: "^test/([^/]+)" },
    to: { path: "^src/", pathNot: ["^src/$1/", INDEX] },
  },
  {
    name: "unresolved",
    comment: "No other rule can judge an import that leads nowhere.",
    from: {},
    to: { path: "^[.]", couldNotResolve: true },
  },
];

module.exports = {
  forbidden: forbidden.map((rule) => ({ ...rule, severity: "error" })),
  options: {
    parser: "swc",
    exclude: { path: ["node_modules/", "^test/fixtures/"] },
    skipAnalysisNotInRules: true,
  },
};
