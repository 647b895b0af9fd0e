// The names outside GraphQL that users' programs and stores depend on, each as one line.
import { execFile } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { readJson } from "../../scripts/project.js";
import { jsonOutput } from "./json-output.js";

async function commandsAndFlags(program, path = []) {
  const { stdout } = await promisify(execFile)(process.execPath, [program, ...path, "--help"]);
  const name = ["rowtrail", ...path].join(" ");
  const flags = (stdout.match(/^ {2}-[\w-]+(, -[\w-]+)?/gm) ?? []).flatMap((line) => line.trim().split(", "));
  const names = [name, ...flags.map((flag) => `${name} ${flag}`)];
  for (const command of stdout.match(/(?<=^ {2})[a-z]+(?= \[options\])/gm) ?? []) {
    names.push(...(await commandsAndFlags(program, [...path, command])));
  }
  return names;
}

/** Each key of a JSON Schema by its path, and each value that a key is limited to. */
function settings(node, path) {
  const values = node.enum ?? ("const" in node ? [node.const] : []);
  const alternatives = [...(node.anyOf ?? []), ...(node.oneOf ?? []), ...(node.allOf ?? [])];
  // A condition names the connector or transformer that the settings in its branch belong to.
  const condition = node.if ? settings(node.if, "").filter((line) => line.includes("=")) : [];
  return [
    ...values.map((value) => `${path}=${value}`),
    ...Object.entries(node.properties ?? {}).flatMap(([key, child]) => [
      `${path}.${key}`,
      ...settings(child, `${path}.${key}`),
    ]),
    ...[...alternatives, node.items, node.additionalProperties].flatMap((child) =>
      child ? settings(child, path) : [],
    ),
    ...(node.then ? settings(node.then, `${path}[${condition[0]?.split("=")[1]}]`) : []),
  ];
}

/** A store knows a destination by this text. Respelt, it would be another one, and held changes couldn't be approved. */
async function destinationIdentities(load, directory) {
  const database = (type, connection_string) => ({ name: type, type, connection: { settings: { connection_string } } });
  const destinations = [
    database("Postgresql", "postgres://ada:secret@db.example:5433/shop"),
    database("Sqlserver", "Server=db.example,1434;Database=shop;User ID=ada;Password=secret"),
    { name: "Csv", type: "Csv", connection: { path: "out/people.csv" } },
    { name: "Json", type: "Json", connection: { path: "out/people.json" } },
  ];
  const sync = destinations.map(({ name, connection }) => ({
    name,
    source: "in",
    destination: name,
    ...(connection.settings && { destinationConfig: { table: "people", query: "select * from people where id > 0" } }),
  }));
  const sources = [{ name: "in", type: "Csv", connection: { path: "in.csv" } }, ...destinations];
  const path = join(directory, "destinations.json");
  writeFileSync(path, JSON.stringify({ version: "V1", sources, sync }));
  const { connectors, openDestination } = await load("connectors/index");
  const { pipelines } = await (await load("config/load")).loadConfig(path, connectors, {});
  return pipelines.map(({ destination }) => `destination ${openDestination(destination).identity}`);
}

/** `load` imports a module of the build whose command line is `program`. `directory` is for scratch files. */
export async function publicNames({ load, program, directory, databaseUrl }) {
  const schema = readJson("rowtrail.schema.json");
  const names = [
    ...(await commandsAndFlags(program)),
    ...Object.entries({ configuration: schema, ...schema.definitions }).flatMap(([name, node]) => settings(node, name)),
    ...(await destinationIdentities(load, directory)),
    ...jsonOutput({ program, directory, databaseUrl }),
  ];
  return [...new Set(names)].sort();
}
