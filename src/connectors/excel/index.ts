import { withInput } from "../files/input.js";
import { locate } from "../files/location.js";
import type { Connector } from "../types.js";
import { excelConnection, excelSource } from "./settings.js";

export const excel: Connector = {
  connection: excelConnection,
  source: excelSource,
  openSource(endpoint) {
    const settings = { ...excelConnection.parse(endpoint.connection), ...excelSource.parse(endpoint.config ?? {}) };
    return {
      async read(options) {
        const { readExcel } = await import("./read.js");
        return withInput(locate(endpoint, settings.path), options.signal, (input) =>
          readExcel(input, settings, options),
        );
      },
    };
  },
};
