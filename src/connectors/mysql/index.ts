import { databaseConnector } from "../database/connector.js";
import { connectionSchema, mysqlServerOf } from "./connection.js";
import { dialect } from "./dialect.js";

export const mysql = databaseConnector(connectionSchema, (endpoint) => {
  const server = mysqlServerOf(connectionSchema.parse(endpoint.connection).settings, endpoint.directory);
  return {
    dialect,
    name: endpoint.name,
    address: server.label,
    connect: async (mode, onWait) => (await import("./session.js")).connect(server, mode, onWait),
  };
});
