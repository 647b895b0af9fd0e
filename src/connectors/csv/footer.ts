import type { Row } from "../../rows/index.js";
import { rawRowText } from "../batches.js";
import { badFile } from "../files/input.js";
import type { NumberedRows } from "../files/split.js";
import { looksLikeTotal, totalAdvice } from "../untyped/footer.js";

type Batches = AsyncGenerator<NumberedRows>;

export async function* withoutLast(batches: Batches, count: number): Batches {
  const held: NumberedRows[] = [];
  let spare = -count;
  for await (const batch of batches) {
    held.push(batch);
    spare += batch.ends.length;
    for (let first = held[0]; first && first.ends.length <= spare; first = held[0]) {
      spare -= first.ends.length;
      held.shift();
      yield first;
    }
  }
  if (!held[0] || spare <= 0) return;
  const { bytes, ends, lines } = held[0];
  yield { bytes: bytes.subarray(0, ends[spare - 1]), ends: ends.slice(0, spare), lines: lines.slice(0, spare) };
}

/** Passes the batches on, and fails at the end if the last row looks like a total. */
export async function* refusingTotal(batches: Batches, place: string, split: (raw: string) => Row): Batches {
  let lastTwo: string[] = [];
  let line: number | undefined;
  for await (const batch of batches) {
    const [textOf, count] = [rawRowText(batch), batch.ends.length];
    lastTwo = [count > 1 ? textOf(count - 2) : (lastTwo[1] ?? ""), textOf(count - 1)];
    line = batch.lines[count - 1];
    yield batch;
  }
  const [before = [], last = []] = lastTwo.map(split);
  if (looksLikeTotal(last, before)) throw badFile(`${place}, line ${line}: ${totalAdvice("connection.footerRows")}`);
}
