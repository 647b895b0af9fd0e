import type { ZodType } from "zod";
import type { NamePart } from "../base/index.js";
import type { GatePolicy } from "../gate/index.js";
import type { ColumnType, JsonObject } from "../rows/index.js";
import type { TransformerStep } from "../transformers/index.js";

/** What a connector accepts in the configuration. One without a `destination` or `diff` schema can't be that. */
export interface ConnectorSchemas {
  connection: ZodType;
  source: ZodType;
  destination?: ZodType;
  diff?: ZodType;
  /** For a database: the settings of a group, or of one of its tables. */
  groupSource?: ZodType;
  groupDestination?: ZodType;
}

export type EndpointUse = Exclude<keyof ConnectorSchemas, "connection">;

/** A variable that isn't set, or a secret's file that can't be read. */
export interface Missing {
  /** The variable's name, or the file's path. */
  name: string;
  message: string;
}

/** A file's text, or why it has none. `place` is `:line:column`. */
export type FileText = { text: string } | { code: string; reason: string; place?: string };

/** The files that a configuration was made from, by path. The same files give the same configuration. */
export type ConfigFiles = Map<string, FileText>;

/** An entry of `sources`, with what one pipeline says about it. Both parts passed the connector's schemas. */
export interface Endpoint {
  name: string;
  type: string;
  /** As written, with `${NAME}` filled in. Numbers that JavaScript would round are ExactNumbers. */
  connection: unknown;
  config: unknown;
  /** The configuration file's folder, which paths are relative to. */
  directory: string;
  /** It can't be opened until these are there. */
  missing?: Missing[];
}

export interface DeclaredType {
  type: ColumnType;
  /** The V1 name, such as `Int32`, when `comparisonColumns` declared it: those casts truncate and check a range. */
  cast?: string;
}

export interface KeepPolicy {
  daily: number;
  monthly: number;
  timezone: string;
}

export const NOTICES = ["held", "failed", "recovered", "missed", "stale"] as const;
export type Notice = (typeof NOTICES)[number];

export const NOTICE_FORMATS = ["json", "slack", "teams"] as const;

export interface Notify {
  webhook: string;
  on: Notice[];
  format: (typeof NOTICE_FORMATS)[number];
  secret?: string;
  staleAfterSeconds?: number;
}

export interface PipelineConfig {
  name: string;
  /** It can't run until these are there, and its other settings may be defaults that stand in for incomplete ones. */
  missing?: Missing[];
  renamedFrom?: string;
  /** The name of the group that it is a table of. */
  group?: string;
  /** The schema that its group writes to, if the group names one. */
  sharedSchema?: string;
  source: Endpoint;
  destination?: Endpoint;
  /** From `key`, else the unique `comparisonColumns`, else `uniqueColumns`. Otherwise the run discovers it. */
  key?: string[];
  /** For a table of a group: its key, unless `key` or its history has another. */
  defaultKey?: string[];
  /** Columns that its group's settings name, and that this table may lack. */
  optionalColumns?: string[];
  /** From `columns` and `comparisonColumns`. */
  declaredTypes: Map<string, DeclaredType>;
  /** The names in `comparisonColumns`. Columns outside them are ignored. */
  comparedColumns?: string[];
  /** Those of them that it calls `Date` or `Datetime`, which casts nothing. */
  datedColumns?: string[];
  /** Each new name with the old one. */
  renamedColumns: Map<string, string>;
  ignoreColumns: string[];
  hashing: { trim: boolean; precision: number | Record<string, number> | null };
  staging: { chunkSize: number; retention: number; keep: KeepPolicy | null; historyDays: number | null };
  reconcile: boolean;
  /** How long a source is read only for its changes, before a full read checks that. Null: for ever. */
  fullReadHours: number | null;
  /** `cron` may be the word `continuous`. */
  schedule?: { cron: string; timezone: string };
  notify?: Notify;
  gate: GatePolicy;
  /** It has a destination or gate settings, so its changes pass the gate. */
  gated: boolean;
  /** The configuration's other pipelines whose destinations are of the same type. */
  neighbours: Pick<PipelineConfig, "name" | "destination" | "transformers">[];
  transformers: Record<"source" | "destination" | "insertion" | "deletion" | "diff", TransformerStep[]>;
  diff: { destination?: Endpoint; deletes: "keys" | "rows"; split: boolean };
}

export interface TableName {
  schema: string;
  name: string;
  inDefaultSchema: boolean;
}

export interface TablePattern {
  /** As written. */
  text: string;
  excludes: boolean;
  /** Left out: the source's default schema. */
  schema?: NamePart;
  name: NamePart;
}

/** What an entry of `tables` sets. Each part is laid over the group's, key by key. */
export interface TableOverrides {
  whole: Partial<PipelineConfig>;
  hashing: Partial<PipelineConfig["hashing"]>;
  staging: Partial<PipelineConfig["staging"]>;
  gate: Partial<GatePolicy>;
  transformers: Partial<PipelineConfig["transformers"]>;
  diff: Partial<PipelineConfig["diff"]>;
  sourceConfig: JsonObject;
  destinationConfig: JsonObject;
}

export interface TableEntry {
  pattern: TablePattern;
  overrides?: TableOverrides;
}

/** An entry of `sync` with `tables`. Its endpoints name no table: `memberConfig` makes a pipeline that can run. */
export interface GroupConfig extends Omit<PipelineConfig, "group" | "key" | "defaultKey" | "optionalColumns"> {
  tables: TableEntry[];
  /** The rest of the configuration, which a run must stay clear of. */
  beside: { pipelines: PipelineConfig[]; groups: string[] };
}

export const ROLES = ["monitor", "reader", "operator", "approver", "admin"] as const;
export type Role = (typeof ROLES)[number];

export interface Grant {
  role: Role;
  /** Left out: all pipelines. A group's name stands for its tables too. */
  pipelines?: string[];
}

export interface ApiToken extends Grant {
  name: string;
  token: string;
}

/** Starts the name of a person who came through the provider, and no token's. */
export const PERSON_PREFIX = "sso:";

export interface OidcConfig {
  issuer: string;
  clientId: string;
  clientSecret?: string;
  cliClientId?: string;
  audience?: string;
  roles: (Grant & { claim: string; value: string })[];
  scopes: string[];
  subjectClaim?: string;
  nameClaim?: string;
  sessionHours: number;
  recheckMinutes: number;
}

export interface ApiConfig {
  tokens: ApiToken[];
  oidc?: OidcConfig;
  allowedOrigins?: string[];
  /** Where people reach the dashboard. */
  publicUrl?: string;
}

export interface Config {
  path: string;
  files?: ConfigFiles;
  directory: string;
  /** Those that stand alone. */
  pipelines: PipelineConfig[];
  groups: GroupConfig[];
  /** The names of both, in the order that they run. */
  order: string[];
  /** Also those that no pipeline uses. */
  sources?: Endpoint[];
  api: ApiConfig;
}
