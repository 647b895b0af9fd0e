// An erased key is known only by its HMAC, so a text that is written later is searched by trying its words.

import { hidePasswords, redact } from "../base/index.js";
import { eraPrefix, escapeKeyPart } from "../rows/index.js";
import { type Db, type Note, ownerOf } from "../store/index.js";
import { isErased, readErasedKeys } from "./erasures.js";
import { openHistory } from "./history.js";
import { MASK } from "./mentions.js";
import type { Pipeline } from "./pipelines.js";

const WORD = /[\p{L}\p{M}\p{N}]+/gu;
/** An address such as ann.lee@mail.example.co.uk has six words, and a UUID five. */
const MOST_WORDS = 8;
/** Most texts hold a small number, and one that turned into a mask would only point at the erased key. */
const COMMON = /^(\d{1,4}|.{1,2})$/s;

function spellings(text: string): Set<string> {
  const cases = [text, text.toLowerCase(), text.toUpperCase()];
  // A key of several columns is recognised as its values, with "|" between them.
  return new Set([...cases, ...cases.map(escapeKeyPart)]);
}

/** The text with each key that the pipeline, or its group, has erased masked. */
async function withoutErasedKeys(db: Db, pipelineId: number, text: string): Promise<string> {
  const pipelines = await db<Pipeline[]>`
    select * from rowtrail.pipelines p
    where (id = ${pipelineId} or group_id = ${ownerOf(db, pipelineId)}) and exists (select from rowtrail.erasures where pipeline_id = p.id)`;
  if (pipelines.length === 0) return text;
  const reading = pipelines.map(async (pipeline) => {
    const prefixes = new Set((await openHistory(db, pipeline.id)).layouts.map(({ era }) => eraPrefix(era)));
    return { keys: await readErasedKeys(db, pipeline), prefixes: [...prefixes] };
  });
  const erased = await Promise.all(reading);
  const isKey = (part: string) =>
    !COMMON.test(part) &&
    [...spellings(part)].some((key) =>
      erased.some(({ keys, prefixes }) => prefixes.some((prefix) => isErased(keys, prefix + key))),
    );
  const words = [...text.matchAll(WORD)].map(({ 0: word, index }) => ({ start: index, end: index + word.length }));
  let [masked, copied] = ["", 0];
  for (const [at, { start }] of words.entries()) {
    if (start < copied) continue;
    // A telephone number starts with a sign.
    const starts = /[+#@-]/.test(text.charAt(start - 1)) && start > copied ? [start - 1, start] : [start];
    const spans = words.slice(at, at + MOST_WORDS).flatMap(({ end }) => starts.map((from) => ({ from, end })));
    const found = spans.findLast(({ from, end }) => isKey(text.slice(from, end)));
    if (found) [masked, copied] = [masked + text.slice(copied, found.from) + MASK, found.end];
  }
  return masked + text.slice(copied);
}

/** A person's own text. It is never checked against our secrets, which would tell them that they had guessed one. */
export async function commentNote(db: Db, pipelineId: number, text: string | undefined): Promise<Note | undefined> {
  return text === undefined ? undefined : { cleaned: await withoutErasedKeys(db, pipelineId, hidePasswords(text)) };
}

export function errorNote(db: Db, pipelineId: number, text: string | undefined): Promise<Note | undefined> {
  return commentNote(db, pipelineId, text === undefined ? undefined : redact(text));
}
