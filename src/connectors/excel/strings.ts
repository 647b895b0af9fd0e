import { unescapeUnits } from "../xml/names.js";
import type { Archive } from "./archive.js";

const PAGE = 1024;

/** The texts that cells refer to by number. They are kept as UTF-8, a page to a buffer, which takes the least memory. */
export async function sharedStrings(archive: Archive, part: string | undefined) {
  const pages: { bytes: Buffer; ends: Uint32Array }[] = [];
  let page: string[] = [];
  let text = "";
  let [inText, phonetic] = [false, false];
  function turnPage(): void {
    let end = 0;
    const ends = Uint32Array.from(page, (item) => {
      end += Buffer.byteLength(item);
      return end;
    });
    pages.push({ bytes: Buffer.from(page.join("")), ends });
    page = [];
  }
  if (part !== undefined) {
    await archive.parse(part, {
      open(name) {
        if (name === "rPh") phonetic = true;
        inText = name === "t" && !phonetic;
      },
      text(piece) {
        if (inText) text += piece;
      },
      close(name) {
        inText = false;
        if (name === "rPh") phonetic = false;
        if (name !== "si") return;
        if (page.push(unescapeUnits(text).replace(/\p{Cs}/gu, "\ufffd")) === PAGE) turnPage();
        text = "";
      },
    });
  }
  turnPage();
  return (index: number): string | undefined => {
    const [found, at] = [pages[Math.floor(index / PAGE)], index % PAGE];
    return found && at < found.ends.length
      ? found.bytes.toString("utf8", found.ends[at - 1] ?? 0, found.ends[at])
      : undefined;
  };
}
