import { within } from "../../base/index.js";
import type { JsonObject } from "../../rows/index.js";
import type { ReadFacts, ReadOptions } from "../types.js";
import type { Client, Position } from "./client.js";
import { incomplete, shownUrl } from "./errors.js";
import { startPass } from "./pages.js";
import { fingerprint, rowsSeen } from "./seen.js";
import type { ListRequest } from "./settings.js";

export interface ListOptions extends Pick<ReadOptions, "key" | "confirming" | "signal"> {
  /** No second read will confirm what this one lacks. */
  thorough?: boolean;
}

/**
 * Reads a list that may change meanwhile. `pages` ends only when the whole list was read, and throws otherwise.
 *
 * Removing a row shifts the later ones towards the start, so going forwards can skip one, and the same one in every
 * read. Going backwards meets a shifted row twice instead. So a read that confirms absences, or that has seen the list
 * change, goes back through its pages for the rows that it lacks.
 */
export function readList(client: Client, list: ListRequest, { key, confirming, thorough, signal }: ListOptions) {
  const pass = startPass(client, list, key);
  const visited: { position: Position; number: number }[] = [];
  const seen = rowsSeen(key);
  let lastRows: JsonObject[] = [];
  let number = 1;
  let hasShifted = false;

  /**
   * Adding a row pushes the last ones of a page on to the next. Other repeats are left for the key's check to report:
   * an API without a firm order repeats some rows and skips others.
   */
  async function withoutPushed(rows: JsonObject[]): Promise<JsonObject[]> {
    const [before, repeats] = [visited.at(-1), rows.filter(seen.has)];
    const tail = (of: JsonObject[]) => fingerprint(of.slice(-Math.min(repeats.length, lastRows.length)), key);
    if (!before || repeats.length === 0 || tail(repeats) !== tail(lastRows)) return rows;
    hasShifted ||=
      pass.hasMoved() || fingerprint(await pass.rowsAt(before.position), key) !== fingerprint(lastRows, key);
    return hasShifted ? rows.filter((row) => !seen.has(row)) : rows;
  }

  async function* forwards(): AsyncGenerator<JsonObject[]> {
    for (let page = await pass.next(); page; number++, page = await pass.next()) {
      const rows = await withoutPushed(page.rows);
      seen.add(rows);
      if (page.rows.length === 0) continue;
      visited.push({ position: page.position, number });
      lastRows = page.rows;
      yield rows;
    }
  }

  async function* backwards(): AsyncGenerator<JsonObject[]> {
    let isInside = false;
    for (const page of visited.toReversed()) {
      number = page.number;
      const rows = await pass.rowsAt(page.position);
      // The last pages may be gone by now, but no page before one that has rows.
      if (rows.length === 0 && (isInside || page === visited[0])) {
        throw incomplete("the page had rows, and has none when it is read again. Try again.", true);
      }
      isInside ||= rows.length > 0 && pass.wasCounted();
      const missed = rows.filter((row) => !seen.has(row));
      seen.add(missed);
      yield missed;
    }
  }

  /** An API that counts from 1 answers page 0 with nothing, a refusal, or rows that it has given before. */
  async function refuseSkippedPage(): Promise<void> {
    const rows = await pass.rowsBeforeStart();
    if (rows.filter(seen.has).length * 2 >= rows.length) return;
    number = 1;
    throw incomplete(
      "the API counts its pages from 0, so startPage: 1 skips the first. Set pagination.startPage to 0.",
    );
  }

  const hasChanged = () => hasShifted || pass.hasMoved();

  async function* pages(): AsyncGenerator<JsonObject[]> {
    try {
      yield* forwards();
      if (confirming || hasChanged() || (thorough && pass.wasCounted())) yield* backwards();
      await refuseSkippedPage();
    } catch (error) {
      signal.throwIfAborted();
      throw within(shownUrl(client.url) + (number > 1 ? `, page ${number}` : ""), error);
    } finally {
      seen.clear();
    }
  }

  return { pages: pages(), facts: (): ReadFacts => ({ mayMiss: pass.wasCounted() || hasChanged() }) };
}
