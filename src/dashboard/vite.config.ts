import { join } from "node:path";
import { defineConfig, type Plugin } from "vite";

const here = import.meta.dirname;

/** GraphiQL's stylesheet is mostly fonts in data: URLs. It uses the dashboard's instead. */
const withoutGraphiqlFonts: Plugin = {
  name: "without-graphiql-fonts",
  enforce: "pre",
  transform: {
    filter: { id: /graphiql\/dist\/style\.css$/ },
    handler: (css) => css.replace(/@font-face\s*{[^}]*}/g, ""),
  },
};

export default defineConfig({
  root: here,
  // The server puts the public path in the pages, and the files find each other from there.
  base: "./",
  plugins: [withoutGraphiqlFonts],
  build: {
    outDir: join(here, "../../dist/dashboard"),
    emptyOutDir: true,
    // The first versions with JSON.rawJSON and light-dark().
    target: ["chrome123", "firefox135", "safari18.4"],
    assetsInlineLimit: 0,
    reportCompressedSize: false,
    chunkSizeWarningLimit: 1_000,
    license: { fileName: "licenses.txt" },
    rolldownOptions: {
      input: [join(here, "index.html"), join(here, "graphiql.html")],
      // The "use client" of GraphiQL's dependencies means nothing here.
      onLog: (level, log, report) => (log.code === "MODULE_LEVEL_DIRECTIVE" ? undefined : report(level, log)),
    },
  },
});
