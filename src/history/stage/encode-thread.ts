import { move, transferableSymbol, valueSymbol } from "piscina";
import { type Encoding, encode } from "./encode.js";

/** What a worker thread runs. The packed rows are handed back, not copied. */
export default async function encodeOnThread(encoding: Encoding): Promise<unknown> {
  const result = await encode(encoding);
  if (!("packed" in result)) return result;
  const handedBack = { [transferableSymbol]: [result.packed.bytes.buffer], [valueSymbol]: result };
  return move(handedBack);
}
