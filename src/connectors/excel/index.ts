import { fileSource } from "../files/source.js";
import type { Connector } from "../types.js";
import { excelConnection, excelSource } from "./settings.js";

export const excel: Connector = {
  connection: excelConnection,
  source: excelSource,
  openSource(endpoint) {
    const settings = { ...excelConnection.parse(endpoint.connection), ...excelSource.parse(endpoint.config ?? {}) };
    return fileSource(endpoint, settings, async (inputs, options) => {
      const { readExcel } = await import("./read.js");
      return readExcel(inputs, settings, options);
    });
  },
};
