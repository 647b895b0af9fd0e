import { databaseConnector } from "../database/connector.js";
import { connectionSchema, serverOf } from "./connection.js";
import { dialect } from "./dialect.js";

export const sqlserver = databaseConnector(connectionSchema, (endpoint) => {
  const server = serverOf(connectionSchema.parse(endpoint.connection).settings);
  return {
    dialect,
    name: endpoint.name,
    address: server.label,
    connect: async (mode, onWait) => (await import("./session.js")).connect(server, mode, onWait),
  };
});
