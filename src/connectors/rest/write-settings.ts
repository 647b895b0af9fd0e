import * as z from "zod";
import { FORM_TYPE, headers, JSON_TYPE, listRequest, mark, parameters, returnType, unused } from "./settings.js";

const METHODS = ["POST", "PUT", "PATCH", "DELETE", "GET"];

function writeRequest(method: string, description: string) {
  return z
    .strictObject({
      path: z.string().default("").describe("Appended to `base_url`. `{name}` stands for a value of the row."),
      method: z
        .enum([...METHODS, ...METHODS.map((name) => name.toLowerCase())])
        .default(method)
        .describe("The HTTP method."),
      query: parameters.default({}).describe("The URL's parameters, which may have a `{name}` too."),
      headers: headers.default({}).describe("Sent with this request."),
      body: z
        .union([z.record(z.string(), z.unknown()), z.array(z.unknown())])
        .nullish()
        .describe("What goes around the row."),
      body_type: z
        .enum([JSON_TYPE, FORM_TYPE])
        .default(JSON_TYPE)
        .describe("How the body is sent. A form has `address[city]=Oslo`, and empty text for NULL."),
      return_type: returnType,
      body_options: z
        .strictObject({
          accepts_multiple: z
            .boolean()
            .default(false)
            .describe("Send a list of rows in each request. If a list is refused, its rows go one at a time."),
          object_path: z
            .string()
            .default("")
            .describe("Dotted path to the row's place in the body. A final `0` wraps the row in a list."),
          batchSize: z.int().min(1).max(2_000).default(1_000).describe("The most rows in such a list."),
          wholeRecord: z
            .boolean()
            .optional()
            .describe(
              "Send the listed record's other members too, so that they stay. Default: true with PUT, or without a placeholder.",
            ),
        })
        .nullish()
        .describe("How the row goes into the body."),
      response: unused,
      pagination: unused,
    })
    .refine(
      ({ body_type, body_options }) =>
        body_type !== FORM_TYPE || !body_options?.accepts_multiple || body_options.object_path,
      "needs body_options.object_path, since a form can't be a list",
    )
    .nullish()
    .describe(description);
}

export const destinationSchema = z.strictObject({
  listRequest,
  createRequest: writeRequest("POST", "The request that creates a row."),
  updateRequest: writeRequest("PATCH", "The request that updates a row."),
  deleteRequest: writeRequest("DELETE", "The request that deletes a row."),
  skipColumns: z.array(z.string().min(1)).default([]).describe("Written when a row is created, and never updated."),
  soft_delete: z.boolean().optional().describe("Overrides the connection's."),
  deleted_field: z.string().min(1).optional().describe("Overrides the connection's."),
  deleted_value: mark.describe("Overrides the connection's."),
  active_value: mark.describe("Overrides the connection's."),
});

export type DestinationConfig = z.output<typeof destinationSchema>;
export type WriteRequest = NonNullable<DestinationConfig["createRequest"]>;
