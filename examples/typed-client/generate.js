// Writes operations.generated.ts from operations.graphql and Rowtrail's schema: node generate.js [SCHEMA]
import { readFileSync, writeFileSync } from "node:fs";
import { codegen } from "@graphql-codegen/core";
import * as documents from "@graphql-codegen/typed-document-node";
import * as types from "@graphql-codegen/typescript-operations";
import { parse } from "graphql";

const filename = "operations.generated.ts";
const read = (path) => parse(readFileSync(path, "utf8"));

const code = await codegen({
  filename,
  schema: read(process.argv[2] ?? "../../schema.graphql"),
  documents: [{ document: read("operations.graphql") }],
  pluginMap: { types, documents },
  plugins: [{ types: {} }, { documents: {} }],
  config: {
    useTypeImports: true,
    strictScalars: true,
    scalars: { DateTime: "string", JSON: "unknown", Moment: "string | number", RowKey: "unknown" },
  },
});
writeFileSync(filename, code);
