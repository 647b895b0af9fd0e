import { quote, suggest } from "../base/index.js";
import { check } from "./check.js";
import { type ConfigDocument, itemPaths, type Path, report, valueAt, writtenAt } from "./document.js";
import { labelOf, shownAt } from "./issues.js";
import { diffDestinationSchema, sourceSchema } from "./schema.js";
import type { ConnectorSchemas, Endpoint, EndpointUse } from "./types.js";

type Connectors = Record<string, ConnectorSchemas>;

/** The entries of `sources` by name; undefined for one whose type is at fault. */
export interface Sources {
  byName: Map<string, Omit<Endpoint, "config"> | undefined>;
  connectors: Connectors;
}

const ROLE_NAMES: Record<EndpointUse, string> = {
  source: "source",
  destination: "destination",
  diff: "diff destination",
  groupSource: "group's source",
  groupDestination: "group's destination",
};

/** Without their other spellings. */
function typesOf(connectors: Connectors): string[] {
  const all = Object.values(connectors);
  return Object.entries(connectors).flatMap(([type, connector], at) => (all.indexOf(connector) === at ? type : []));
}

function reportUnknownType(document: ConfigDocument, path: Path, type: string, types: string[]): void {
  const advice = suggest(type, types);
  const choices = `The types are ${types.join(", ")}.`;
  const message = `there is no source type ${shownAt(document, path)}. ${advice.endsWith("?") ? advice : choices}`;
  report(document, path, message);
}

export function readSources(document: ConfigDocument, connectors: Connectors, directory: string): Sources {
  const byName: Sources["byName"] = new Map();
  for (const path of itemPaths(document, ["sources"])) {
    check(document, path, sourceSchema);
    const [name, type] = [valueAt(document, [...path, "name"]), valueAt(document, [...path, "type"])];
    const connector = typeof type === "string" && Object.hasOwn(connectors, type) ? connectors[type] : undefined;
    if (connector) check(document, [...path, "connection"], connector.connection);
    else if (typeof type === "string") reportUnknownType(document, [...path, "type"], type, typesOf(connectors));
    if (typeof name !== "string") continue;
    if (byName.has(name)) {
      report(document, [...path, "name"], `two sources are named ${shownAt(document, [...path, "name"])}. Rename one.`);
    }
    const connection = valueAt(document, [...path, "connection"]);
    byName.set(name, connector && { name, type: String(type), connection, directory });
  }
  return { byName, connectors };
}

/** The source that `namePath` names, with the settings at `configPath`. Undefined if there is none, or a problem. */
export function readEndpoint(
  document: ConfigDocument,
  { byName, connectors }: Sources,
  use: EndpointUse,
  namePath: Path,
  configPath: Path,
): Endpoint | undefined {
  const name = valueAt(document, namePath);
  if (typeof name !== "string" || byName.size === 0) return undefined;
  if (!byName.has(name)) {
    const advice = suggest(name, [...byName.keys()]);
    report(document, namePath, `there is no source named ${shownAt(document, namePath)}. ${advice}`);
  }
  const source = byName.get(name);
  if (!source) return undefined;
  const schema = connectors[source.type]?.[use];
  if (!schema) {
    const able = typesOf(connectors).filter((type) => connectors[type]?.[use]);
    const fault = `is of type ${source.type}, which can't be a ${ROLE_NAMES[use]}`;
    report(document, namePath, `${shownAt(document, namePath)} ${fault}. Use one of ${able.join(", ")}.`);
    return undefined;
  }
  check(document, configPath, schema, {});
  return { ...source, config: valueAt(document, configPath) ?? {} };
}

export function readDiffDestination(document: ConfigDocument, sources: Sources, path: Path): Endpoint | undefined {
  if (!writtenAt(document, path)) return undefined;
  const type = check(document, path, diffDestinationSchema)?.type;
  const endpoint = readEndpoint(document, sources, "diff", [...path, "name"], [...path, "config"]);
  if (endpoint && type !== undefined && type !== endpoint.type) {
    const typePath = [...path, "type"];
    const fault = `is ${shownAt(document, typePath)}, but the source ${quote(endpoint.name)} is of type ${endpoint.type}`;
    report(document, typePath, `${labelOf(typePath)} ${fault}. Make them agree.`);
  }
  return endpoint;
}
