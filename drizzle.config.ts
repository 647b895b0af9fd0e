import { defineConfig } from "drizzle-kit";

export default defineConfig({
  dialect: "postgresql",
  schema: ["pipelines", "history", "plans", "erasures", "copies"].map((name) => `./src/store/tables/${name}.ts`),
  out: "./migrations",
});
