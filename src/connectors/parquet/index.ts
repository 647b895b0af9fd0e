import * as z from "zod";
import { pathSetting } from "../files/location.js";
import { fileSource, pickSetting } from "../files/source.js";
import { fileSourceSettings } from "../files/tracking.js";
import type { Connector } from "../types.js";

const connection = z.strictObject({ path: pathSetting, pick: pickSetting });

export const parquet: Connector = {
  connection,
  source: fileSourceSettings,
  openSource(endpoint) {
    const settings = connection.parse(endpoint.connection);
    return fileSource(endpoint, settings, async (inputs, options) => {
      const { readParquet } = await import("./read.js");
      return readParquet(inputs, settings, options);
    });
  },
};
