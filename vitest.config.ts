import { defineConfig } from "vitest/config";
import { compiledSource } from "./test/support/compiled-source.js";

export default defineConfig({
  plugins: [compiledSource()],
  test: {
    include: ["test/**/*.test.ts"],
    globalSetup: ["test/support/global-setup.ts"],
    server: { deps: { external: [/\/\.build\//] } },
    testTimeout: 120_000,
    hookTimeout: 120_000,
    maxWorkers: 2,
  },
});
