import { baseName } from "../database/capacity.js";

/** A quoted name, and its type. */
interface Indexed {
  name: string;
  type: string;
}

const MOST_PARTS = 16;
/** What an index holds of all its texts together, in characters. */
const INDEXED_LENGTH = 700;
const TINYTEXT_LENGTH = 63;

/** For an index that isn't unique, and so can do with the beginnings of long texts. */
export function indexParts(columns: Indexed[]): string[] {
  const lengths = columns.map(({ type }) =>
    /text|blob/.test(baseName(type)) ? Infinity : Number(/^\w*(?:char|binary)\((\d+)/.exec(type)?.[1] ?? 0),
  );
  if (lengths.reduce((sum, length) => sum + length, 0) <= INDEXED_LENGTH) return columns.map(({ name }) => name);
  const share = Math.floor(INDEXED_LENGTH / lengths.filter(Boolean).length);
  return columns.map(({ name, type }, at) => {
    const most = type.startsWith("tiny") ? Math.min(share, TINYTEXT_LENGTH) : share;
    return (lengths[at] ?? 0) > most ? `${name}(${most})` : name;
  });
}

/** For joins of a temporary table. Undefined if no index takes any of the columns. */
export function indexOn(columns: Indexed[]): string | undefined {
  const indexable = columns.filter(({ type }) => !/^(json|geom|multi|point|line|polygon|vector)/.test(type));
  return indexable.length > 0 ? `INDEX (${indexParts(indexable.slice(0, MOST_PARTS)).join(", ")})` : undefined;
}
