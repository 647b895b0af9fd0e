import { databaseConnector } from "../database/connector.js";
import type { Connector } from "../types.js";
import { addressOf, connectionSchema } from "./connection.js";
import { dialect } from "./dialect.js";

const database = databaseConnector(connectionSchema, (endpoint) => {
  const { settings } = connectionSchema.parse(endpoint.connection);
  const server = addressOf(settings, endpoint.directory);
  return {
    dialect,
    name: endpoint.name,
    address: server.label,
    connect: async (mode, onWait) => (await import("./session.js")).connect(server.url, mode, onWait),
  };
});

export const postgresql: Connector = {
  ...database,
  async openLog({ name, connection, directory }, signal) {
    const server = addressOf(connectionSchema.parse(connection).settings, directory);
    return (await import("./log/index.js")).openLog(name, server, signal);
  },
};
