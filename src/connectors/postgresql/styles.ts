// Users' queries, defaults and triggers run under their own time zone and styles. Values are spelled under ours.
import type { Typed } from "../database/capacity.js";
import type { Ask } from "./ask.js";

interface Style {
  name: string;
  ours: string;
  /** The settings that spell values as ours does. */
  alike: RegExp;
  /** The types that it spells. */
  types: RegExp;
}

export const STYLES: Style[] = [
  { name: "TimeZone", ours: "UTC", alike: /^(Etc\/)?(UTC|GMT)$/, types: /^timestamp.* with time zone$/ },
  { name: "DateStyle", ours: "ISO", alike: /^ISO/, types: /^(date$|timestamp)/ },
  { name: "IntervalStyle", ours: "postgres", alike: /^postgres$/, types: /^interval/ },
  { name: "bytea_output", ours: "hex", alike: /^hex$/, types: /^bytea$/ },
  {
    name: "extra_float_digits",
    ours: "3",
    alike: /^[1-3]$/,
    types: /^(real|double precision|point|line|lseg|box|path|polygon|circle)$|\bcube"?$/,
  },
];

export type OwnStyle = Style & { theirs: string };

/** The session's settings that spell values otherwise than ours. Usually there are none, or just the time zone. */
export async function ownStyles(ask: Ask): Promise<OwnStyle[]> {
  const [values = []] = await ask(`SELECT ${STYLES.map(({ name }) => `current_setting('${name}')`).join(", ")}`);
  return STYLES.map((style, at) => ({ ...style, theirs: values[at] ?? "" })).filter(
    ({ alike, theirs }) => !alike.test(theirs),
  );
}

/** Whether a style shows in a type's values. A record without a declared type may hold anything. */
export function shows(style: Style, { native, capacity }: Typed): boolean {
  const { parts } = capacity;
  return native === "record" || style.types.test(native) || (parts?.of.some((part) => shows(style, part)) ?? false);
}

/** Calls that switch to our styles for the rest of the transaction. */
export function toOurs(styles: readonly Style[]): string {
  return styles.map(({ name, ours }) => `set_config('${name}', '${ours}', true)`).join(", ");
}

export async function backToTheirs(ask: Ask, styles: readonly OwnStyle[]): Promise<void> {
  for (const { name, theirs } of styles) await ask("SELECT set_config($1, $2, true)", name, theirs);
}

/** For statements of our own that turn values into text. */
export async function withOurStyles<T>(ask: Ask, work: () => Promise<T>): Promise<T> {
  const styles = await ownStyles(ask);
  if (styles.length > 0) await ask(`SELECT ${toOurs(styles)}`);
  const result = await work();
  await backToTheirs(ask, styles);
  return result;
}
