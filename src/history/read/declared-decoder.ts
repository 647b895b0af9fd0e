import type { Decoder, DecoderSpec } from "../../connectors/index.js";
import { type Conversion, declaredRowConverter } from "./declared-types.js";

// createDecoder can't wait for an import, so the module that it wraps is named in this module's URL and loaded here.
const wrapped = new URL(import.meta.url).searchParams.get("wraps");
const inner: { createDecoder(settings: DecoderSpec["settings"]): Decoder } = await import(wrapped ?? "");

/** A source's decoder, followed by the declared types. */
export function createDecoder(settings: { inner: DecoderSpec["settings"]; conversions: Conversion[] }): Decoder {
  const decode = inner.createDecoder(settings.inner);
  const convert = declaredRowConverter(settings.conversions);
  return (raw) => convert(decode(raw));
}
