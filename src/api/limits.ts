export const DEFAULT_PAGE_SIZE = 50;
export const MAX_PAGE_SIZE = 1_000;
export const MAX_CHUNK_PAGE_SIZE = 5_000;

/** What clients may ask of the server. docs/reference/api.md states them. */
export const LIMITS = {
  bodyBytes: 4 * 1024 * 1024,
  /** Lexical tokens and written fields of a document, which bound the time to parse and validate it. */
  documentTokens: 50_000,
  documentFields: 1_000,
  /** A longer query is parsed and validated each time. */
  cachedQueryCharacters: 10_000,
  depth: 20,
  aliases: 100,
  aliasLength: 200,
  cost: 500_000,
  /** The memory of one result: what is read, and what is shown. The largest row fits, with its before and after. */
  resultBytes: 160 * 1024 * 1024,
  /** That of all operations together, until their clients have the results. */
  serverBytes: 320 * 1024 * 1024,
  /** Pages and other large reads at once, of one request or WebSocket and of the server. Each holds a batch of rows. */
  readsPerClient: 2,
  reads: 6,
  /** For one statement that reads, and for one operation's reads together. Mutations' own work has no limit. */
  readMilliseconds: 30_000,
  subscriptionsPerConnection: 100,
  /** WebSockets, and subscriptions over HTTP, of all clients together. */
  openConnections: 2_000,
  /** Each holds a batch of rows in memory. */
  exports: 32,
  /** How long an export or a result waits for a client that takes nothing, before its place goes to another. */
  stalledExportMilliseconds: 300_000,
  /** How often a command that waits is sent a sign of life, so that no proxy takes its connection for idle. */
  heartbeatMilliseconds: 5_000,
  /** How long a command's run waits for a worker before the command says so. */
  workerMilliseconds: 10_000,
  /** Events that may wait for one subscriber. */
  backlog: 10_000,
};

export type Limits = typeof LIMITS;
