import { databaseConnector } from "../database/connector.js";
import { addressOf, connectionSchema } from "./connection.js";
import { dialect } from "./dialect.js";

export const postgresql = databaseConnector(connectionSchema, (endpoint) => {
  const { settings } = connectionSchema.parse(endpoint.connection);
  const server = addressOf(settings, endpoint.directory);
  return {
    dialect,
    name: endpoint.name,
    address: server.label,
    connect: async (mode, onWait) => (await import("./session.js")).connect(server.url, mode, onWait),
  };
});
