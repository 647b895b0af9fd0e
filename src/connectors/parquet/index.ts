import * as z from "zod";
import { noSettings } from "../files/connector.js";
import { pathSetting } from "../files/location.js";
import { fileSource, pickSetting } from "../files/source.js";
import type { Connector } from "../types.js";

const connection = z.strictObject({ path: pathSetting, pick: pickSetting });

export const parquet: Connector = {
  connection,
  source: noSettings,
  openSource(endpoint) {
    const settings = connection.parse(endpoint.connection);
    return fileSource(endpoint, settings, async (inputs, options) => {
      const { readParquet } = await import("./read.js");
      return readParquet(inputs, settings, options);
    });
  },
};
