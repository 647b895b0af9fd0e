import * as z from "zod";
import { FORM_TYPE, headers, JSON_TYPE, listRequest, mark, parameters, returnType, unused } from "./settings.js";

const METHODS = ["POST", "PUT", "PATCH", "DELETE", "GET"];

function writeRequest(method: string) {
  return z
    .strictObject({
      path: z.string().default("").describe("Appended to base_url. {name} stands for a value of the row."),
      method: z.enum([...METHODS, ...METHODS.map((name) => name.toLowerCase())]).default(method),
      query: parameters.default({}),
      headers: headers.default({}),
      body: z
        .union([z.record(z.string(), z.unknown()), z.array(z.unknown())])
        .nullish()
        .describe("What goes around the row."),
      body_type: z.enum([JSON_TYPE, FORM_TYPE]).default(JSON_TYPE),
      return_type: returnType,
      body_options: z
        .strictObject({
          accepts_multiple: z.boolean().default(false).describe("Send a list of rows in each request."),
          object_path: z.string().default("").describe("Dotted path to the row's place in the body."),
          batchSize: z.int().min(1).max(2_000).default(1_000).describe("The most rows in such a list."),
          wholeRecord: z.boolean().optional().describe("Send the listed record's other members too."),
        })
        .nullish(),
      response: unused,
      pagination: unused,
    })
    .refine(
      ({ body_type, body_options }) =>
        body_type !== FORM_TYPE || !body_options?.accepts_multiple || body_options.object_path,
      "needs body_options.object_path, since a form can't be a list",
    )
    .nullish();
}

export const destinationSchema = z.strictObject({
  listRequest,
  createRequest: writeRequest("POST"),
  updateRequest: writeRequest("PATCH"),
  deleteRequest: writeRequest("DELETE"),
  skipColumns: z.array(z.string().min(1)).default([]).describe("Written when a row is created, and never updated."),
  soft_delete: z.boolean().optional().describe("Default: the connection's."),
  deleted_field: z.string().min(1).optional(),
  deleted_value: mark,
  active_value: mark,
});

export type DestinationConfig = z.output<typeof destinationSchema>;
export type WriteRequest = NonNullable<DestinationConfig["createRequest"]>;
