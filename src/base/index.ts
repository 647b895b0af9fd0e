export { ahead, prefetched } from "./ahead.js";
export { allOf } from "./all-of.js";
export { createCounter } from "./counter.js";
export { codeOf, counted, figure, messageOf, quote, RowtrailError, suggest, within } from "./errors.js";
export { IdSet } from "./id-set.js";
export { packageRoot, version } from "./package.js";
export { forgetSecrets, hidePasswords, redact, rememberSecret } from "./secrets.js";
export { type NamePart, tableNameParts } from "./table-names.js";
export { escapeCharacter, visible } from "./visible.js";
