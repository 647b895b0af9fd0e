import { quote, RowtrailError } from "../base/index.js";
import { type Config, describeMissing, runnables } from "../config/index.js";
import { type Asker, permitted } from "./access.js";

/** Returns a warning for each pipeline that can't run with the new configuration. */
export async function reloadConfiguration(
  asker: Asker,
  reload: ((by: string) => Promise<Config>) | undefined,
): Promise<string[]> {
  if (permitted(asker, "ADMINISTER").viewer.pipelines)
    throw new RowtrailError("FORBIDDEN", "This concerns every pipeline. It takes an admin who isn't limited to some.");
  if (!reload)
    throw new RowtrailError("NOT_RELOADABLE", "This server wasn't started from a file, so it can't read one.");
  return runnables(await reload(asker.viewer.name)).flatMap(({ name, missing }) =>
    missing ? `${quote(name)} can't run: ${describeMissing(missing)}` : [],
  );
}
