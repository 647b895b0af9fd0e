import { defineConfig } from "drizzle-kit";

export default defineConfig({
  dialect: "postgresql",
  schema: ["pipelines", "history", "plans", "erasures", "copies"].map((name) => `./src/log/tables/${name}.ts`),
  out: "./migrations",
});
