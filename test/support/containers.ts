import { spawnSync } from "node:child_process";
import { LOGICAL } from "../../scripts/throwaway-cluster.js";

/** Asks the Docker client, which answers at once; testcontainers takes seconds to load and to give up. */
export function dockerRuns() {
  const asked = spawnSync("docker", ["version", "--format", "{{.Server.Os}}"], { encoding: "utf8", timeout: 5000 });
  return asked.status === 0 && asked.stdout.trim() === "linux";
}

export async function startPostgresContainer() {
  const { PostgreSqlContainer } = await import("@testcontainers/postgresql");
  const settings = ["fsync = off", "max_connections = 300", ...LOGICAL];
  const container = await new PostgreSqlContainer("postgres:15")
    .withUsername("postgres")
    .withDatabase("postgres")
    .withCommand(["postgres", ...settings.flatMap((setting) => ["-c", setting.replaceAll(" ", "")])])
    .start();
  return { url: container.getConnectionUri(), stop: () => container.stop() };
}

export async function startSqlServerContainer() {
  const { MSSQLServerContainer } = await import("@testcontainers/mssqlserver");
  const container = await new MSSQLServerContainer("mcr.microsoft.com/mssql/server:2022-latest")
    .acceptLicense()
    .start();
  return { url: container.getConnectionUri(true).concat(";TrustServerCertificate=true"), stop: () => container.stop() };
}
