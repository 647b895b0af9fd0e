// Errors quote what they failed on. With a mask or an erasure, that may be the very thing that mustn't be kept or seen.

import { RowtrailError } from "../../base/index.js";
import { isGroup, type PipelineConfig } from "../../config/index.js";
import { DatabaseError } from "../../connectors/index.js";
import { type Db, explainStoreError } from "../../store/index.js";
import { groupPrivacy, type Privacy, privacyOf } from "./privacy.js";
import { HIDDEN, withoutQuotedValues } from "./quoted.js";
import { causesOf, splitAtServerWords } from "./server-words.js";

/** These are about which columns there are. A file's header may be a row; a database's can't. */
const LISTS_COLUMNS = ["UNKNOWN_COLUMN", "NO_KEY"];
const DATABASES = ["Postgresql", "Sqlserver", "Mysql"];

function concealedText(config: PipelineConfig, privacy: Privacy, error: RowtrailError): string {
  const causes = causesOf(error);
  const readsDatabase = DATABASES.includes(config.source.type);
  const listsColumns = LISTS_COLUMNS.includes(error.code);
  if (readsDatabase && listsColumns) return error.message;
  const trustsColumns = readsDatabase || causes.some((cause) => cause instanceof DatabaseError);
  const parts = splitAtServerWords(error.message, causes);
  const ofNobodyKnown = parts.length === 1 && !causes.some((cause) => "syscall" in cause);
  const text =
    error.code === "UNEXPECTED" && ofNobodyKnown
      ? `Unexpected error (${causes.at(-1)?.name}): ${HIDDEN}.`
      : parts
          .map((part, at) => (at % 2 === 0 ? withoutQuotedValues(part, { ...privacy, trustsColumns }) : part))
          .join("");
  if (text === error.message) return text;
  const advice = listsColumns ? " Check that the source has its header row, and how it spells the names." : "";
  return `${text}${advice} Values are hidden, since the pipeline ${privacy.reason}.`;
}

/** Logs show where an unexpected error was thrown. Its stack starts with its message. */
function originWithoutText(error: RowtrailError, message: string): Error {
  const origin = causesOf(error).at(-1) ?? error;
  const frames = origin.stack?.slice(origin.stack.indexOf(origin.message) + origin.message.length).match(/\n +at .*/g);
  return Object.assign(new Error(message), { stack: `${origin.name}: ${message}${frames?.join("") ?? ""}` });
}

/**
 * An error of a pipeline's work, fit to be stored, logged and shown: without values, if the pipeline masks columns or
 * has erased a row. `db` is undefined when there is no store yet.
 */
export async function concealed(db: Db | undefined, config: PipelineConfig, thrown: unknown): Promise<RowtrailError> {
  const error = explainStoreError(thrown);
  const privacy = await (isGroup(config) ? groupPrivacy(db, config) : privacyOf(db, config));
  if (!privacy) return error;
  const message = concealedText(config, privacy, error);
  return new RowtrailError(error.code, message, {
    transient: error.transient,
    cause: originWithoutText(error, message),
  });
}

/** The same for other texts that quote values as errors do. */
export async function valueHider(db: Db, config: PipelineConfig): Promise<(text: string) => string> {
  const privacy = await privacyOf(db, config);
  return (text) => (privacy ? withoutQuotedValues(text, { ...privacy, trustsColumns: true }) : text);
}

/** Does work whose errors go to a person rather than into a run. */
export async function concealing<T>(db: Db | undefined, config: PipelineConfig, work: () => Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (error) {
    throw await concealed(db, config, error);
  }
}
