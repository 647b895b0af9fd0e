import * as z from "zod";
import type { Endpoint } from "../../config/index.js";
import { encodingSetting } from "../files/encoding.js";
import { pathSetting } from "../files/location.js";
import { pickSetting } from "../files/source.js";
import { fileSourceSettings } from "../files/tracking.js";
import { conventionSettings } from "../untyped/conventions.js";
import { typesSetting } from "../untyped/named-types.js";
import { NAME } from "./names.js";
import { stepsOf } from "./path.js";

const file = z.strictObject({
  path: pathSetting,
  pick: pickSetting,
  encoding: encodingSetting.describe("A byte-order mark outranks it. Default: as the file declares, or utf-8"),
  ...conventionSettings,
});

/** V1's manual has these under `settings`, and its program beside it. */
export const xmlConnection = z.union([file, z.strictObject({ settings: file })]);

const elementName = z.string().regex(new RegExp(`^${NAME}$`, "u"), "must be an XML name, without a prefix");

const table = z.strictObject({
  xpath: z.string().trim().min(1).optional().describe("Selects the rows, starting at the root element. Default: `./*`"),
  namespaces: z.record(z.string(), z.string()).nullish().describe("The prefixes that xpath uses, as prefix: URI"),
  types: typesSetting,
  root_name: elementName.optional().describe("The root element of a new file. Default: as in xpath, or root"),
  row_name: elementName
    .optional()
    .describe("The element of a new row. Default: as the last row, or as in xpath, or row"),
  unique_columns: z
    .union([z.array(z.string()), z.string()])
    .optional()
    .describe("The columns that address a row. Default: the key"),
  xsl: z
    .union(
      [z.null(), z.literal("")],
      "isn't supported: Rowtrail runs no XSLT. Transform the file first, as with xsltproc, or use xpath and transformers",
    )
    .optional()
    .describe("Refused unless it is empty: Rowtrail runs no XSLT"),
});

export const xmlSource = table.extend(fileSourceSettings.shape);

export const xmlDestination = table.superRefine(({ xpath, namespaces, root_name, row_name }, context) => {
  const refuse = (key: string, message: string) => context.addIssue({ code: "custom", path: [key], message });
  const steps = stepsOf(xpath);
  if (!steps || steps.some(({ tests }) => tests.length > 0) || (steps.length === 1 && !steps[0]?.deep)) {
    return refuse(
      "xpath",
      "must be a path of names below the root, such as ./orders/order, since it also says where new rows go. To choose among the rows, use frames.filter in destinationTransformers",
    );
  }
  const unknown = steps.find(({ prefix }) => prefix && !Object.hasOwn(namespaces ?? {}, prefix));
  if (unknown) refuse("xpath", `has the prefix ${unknown.prefix}, which namespaces lacks`);
  const [root, row] = [steps[0]?.deep ? undefined : steps[0]?.local, steps.at(-1)?.local];
  if (root_name && root && root !== root_name) refuse("root_name", `must be ${root}, as in xpath`);
  if (row_name && row && row !== row_name) refuse("row_name", `must be ${row}, as in xpath`);
});

export type XmlSettings = z.infer<typeof file> & z.infer<typeof xmlSource>;

export function xmlSettings({ connection, config }: Endpoint): XmlSettings {
  const given = xmlConnection.parse(connection);
  return { ...("settings" in given ? given.settings : given), ...xmlSource.parse(config ?? {}) };
}
