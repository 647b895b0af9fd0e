import { ExactNumber, exactNumber, type Json, plainDecimal } from "../rows/index.js";

const NULL = /^(?:~|null|Null|NULL|)$/;
const TRUE = /^(?:true|True|TRUE|yes|Yes|YES|on|On|ON)$/;
const FALSE = /^(?:false|False|FALSE|no|No|NO|off|Off|OFF)$/;
const YAML_NUMBER = /^-?(?:0|[1-9]\d*)(?:\.\d+(?:[eE][+-]\d+)?)?$/;
const JSON_NUMBER = /^-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?$/;

/**
 * An unquoted value. Booleans are YAML 1.1's, but its octal, hexadecimal, base 60 and date forms stay text: 007,
 * 12:30, +4670 and 1e5 are far more often codes than numbers.
 */
export function plainValue(text: string, syntax: "yaml" | "json"): Json {
  if (NULL.test(text)) return null;
  if (TRUE.test(text)) return true;
  if (FALSE.test(text)) return false;
  if (!(syntax === "json" ? JSON_NUMBER : YAML_NUMBER).test(text)) return text;
  // The zero of 1.10 matters wherever it ends up as text: a version in a query, a constant, a key.
  return /\.\d*0$/.test(text) ? new ExactNumber(text) : exactNumber(text);
}

/** What text means to a setting that takes only a number or a boolean; undefined if it is neither. */
export function settingValue(text: string): Json | undefined {
  const trimmed = text.trim();
  if (TRUE.test(trimmed) || FALSE.test(trimmed)) return TRUE.test(trimmed);
  // YAML 1.1 reads 010 as eight, and most people as ten.
  if (/^[+-]?0\d/.test(trimmed)) return undefined;
  const number = plainDecimal(trimmed.replace(/(?<=\d)_(?=\d)/g, ""));
  return number === undefined ? undefined : exactNumber(number);
}
