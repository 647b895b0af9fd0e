// Sends edits as commands. Values go only into documents and $literal, where nothing is an operator or a path.

import type { Document } from "mongodb";
import { quote } from "../../base/index.js";
import { causeOf, DatabaseError } from "../database/sessions.js";
import type { Action } from "../steps.js";
import { command, withoutField } from "./collection.js";
import { type Edit, lotsOf, present, type Refuse, type Work } from "./edits.js";
import { DUPLICATE, explained, TOO_LARGE_FOR_CACHE } from "./errors.js";

const FAILED_VALIDATION = 121;
/** An update that frees a unique value goes before the insert that needs it. */
const ORDER: Action[] = ["delete", "update", "create"];

function update({ id, values }: Edit): Document {
  const merged = { $replaceWith: { $mergeObjects: ["$$ROOT", { $literal: present(values) }] } };
  const removed = [...values].flatMap(([name, value]) => (value === undefined ? [withoutField(name)] : []));
  return { q: { _id: { $eq: id } }, u: [merged, ...removed] };
}

function commandFor({ server: { driver }, settings: { collection } }: Work, action: Action, lot: Edit[]): Document {
  if (action === "update") return { update: collection, updates: lot.map(update) };
  if (action === "delete")
    return { delete: collection, deletes: lot.map(({ id }) => ({ q: { _id: { $eq: id } }, limit: 1 })) };
  // The server would put the time in place of an empty timestamp.
  const isBlank = (value: unknown) => value instanceof driver.Timestamp && value.isZero();
  const keepsBlanks = lot.some(({ values }) => [...values.values()].some(isBlank));
  const documents = lot.map(({ values }) => present(values));
  return { insert: collection, documents, ...(keepsBlanks && { bypassEmptyTsReplacement: true }) };
}

/** Throws a fault that isn't the row's own. */
function refusal({ code, errmsg, errInfo }: Document): DatabaseError {
  const cause = Object.assign(new Error(errmsg), { code });
  if (String(code) === DUPLICATE) {
    const index = quote(/ index: (.*?) (collation|dup key):/.exec(errmsg)?.[1] ?? "");
    return new DatabaseError(
      "KEY_COLLISION",
      `the unique index ${index} takes it for another document. To an index, 1 and 1.0 are equal, and under a collation "ab" and "AB" can be. ` +
        "Tell the two apart, or if one replaces the other, approve its delete too.",
    );
  }
  const fault = explained(cause);
  if (String(code) === TOO_LARGE_FOR_CACHE || (fault instanceof DatabaseError && fault.transient)) throw fault;
  const rules = code === FAILED_VALIDATION ? `: ${JSON.stringify(errInfo?.details ?? "").slice(0, 400)}` : "";
  return new DatabaseError(
    "CONSTRAINT_VIOLATED",
    `the server refused it (${causeOf(cause)}${rules}). Correct the row.`,
  );
}

/** `before` is awaited ahead of each command, and gives more of its settings. */
export async function send(work: Work, edits: Edit[], refuse: Refuse, before?: () => Promise<Document>): Promise<void> {
  for (const action of ORDER) {
    for (const lot of lotsOf(edits.filter((edit) => edit.action === action))) {
      const body = { ...commandFor(work, action, lot), ordered: work.session !== undefined, ...(await before?.()) };
      const { n, writeErrors = [] } = await command(work, body);
      for (const fault of writeErrors) refuse(lot[fault.index]?.at ?? 0, refusal(fault));
      if (action !== "delete" && n + writeErrors.length !== lot.length)
        throw new DatabaseError("WRITE_IGNORED", "a document was deleted during the write. Run again.", {
          transient: true,
        });
    }
  }
}
