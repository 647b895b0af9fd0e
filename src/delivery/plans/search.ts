// Finds text in planned changes. The store does it all, so a search can be listed, counted and decided like any selection.

import type { Db } from "../../store/index.js";

/** A character as a stored row spells it, as a pattern. Cases are spelt out, since the store's locale may know none. */
function pattern(character: string): string {
  const cases = new Set([character, character.toLowerCase(), character.toUpperCase()]);
  const single = [...cases].filter((each) => [...each].length === 1);
  return single.length > 1 ? `[${single.join("")}]` : stored(character).replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
}

const stored = (text: string) => JSON.stringify(text).slice(1, -1);
const CHARACTER = String.raw`(?:[^"\\]|\\[^u]|\\u....)`;
/** A stored row up to any place inside one of its cells. */
const INTO_A_CELL = String.raw`^\[(?:(?:null|"${CHARACTER}*"),)*"${CHARACTER}*`;

/** A condition on `e`: its row has the text in a cell, before or after, or its key is the text. */
export function hasText(db: Db, pipelineId: number, text: string) {
  const sought = [...text].map(pattern).join("");
  // Looking for its longest stretch of ASCII first spares most rows the patterns, which take longer.
  const [ascii = ""] = text.split(/[^ -~]+/).sort((a, b) => b.length - a.length);
  const isIn = (column: string) => {
    const data = () => db.unsafe(column);
    const folded = /[a-z]/i.test(ascii) ? db`lower(${data()} collate "C")` : data();
    return db`(strpos(${folded}, ${stored(ascii).toLowerCase()}::text) > 0
      and ${data()} ~ ${sought}::text and ${data()} ~ ${INTO_A_CELL + sought}::text)`;
  };
  const inVersion = (column: string) => db`(${db.unsafe(column)} is not null and (
    select ${isIn("v.data")} from rowtrail.row_versions v where v.pipeline_id = ${pipelineId} and v.id = ${db.unsafe(column)}))`;
  const isKey = /^[^\0]*\|[^\0]*$/.test(text) ? db`rowtrail.plain_key(e.key) = ${text}::text` : db`false`;
  return db`(${isKey} or ${isIn("e.before_data")} or ${isIn("e.after_data")}
    or ${inVersion("e.after_version")} or ${inVersion("e.before_version")})`;
}
