/** An encoded key has to fit one entry of a Postgres index, which holds 2,704 bytes. */
export const MAX_KEY_BYTES = 2_000;
export const MAX_ROW_BYTES = 32 * 1024 * 1024;
export const MAX_COLUMNS = 2_000;
/** A batch or a chunk ends at this size, however few rows it has, so that wide rows fit in memory. */
export const MAX_BATCH_BYTES = 4 * 1024 * 1024;
