import { type Decoder, type DecoderSpec, loadDecoder } from "../../connectors/index.js";
import { type Conversion, declaredRowConverter } from "./declared-types.js";

/** A source's decoder, followed by the declared types. */
export async function createDecoder(settings: { inner: DecoderSpec; conversions: Conversion[] }): Promise<Decoder> {
  const decode = await loadDecoder(settings.inner);
  const convert = declaredRowConverter(settings.conversions);
  return (raw) => convert(decode(raw));
}
