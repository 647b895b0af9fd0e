export { isCredentialName } from "./credentials.js";
export { readConfigText } from "./file.js";
export { configJsonSchema } from "./json-schema.js";
export { loadConfig } from "./load.js";
export { configOf, pipelineNamed } from "./lookup.js";
export { httpUrl } from "./parts.js";
export {
  type ApiToken,
  type Config,
  type ConnectorSchemas,
  type DeclaredType,
  type Endpoint,
  type KeepPolicy,
  type Notice,
  type PipelineConfig,
  ROLES,
  type Role,
} from "./types.js";
