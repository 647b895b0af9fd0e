import { type ColumnType, fits } from "../../rows/index.js";
import { areBooleans, readBoolean } from "./booleans.js";
import type { Conventions, DecimalMark } from "./conventions.js";
import { readClock, readMoment } from "./moments.js";
import { readNumber, readsEitherWay } from "./numbers.js";

/** What a column's values say, for one kind of value. */
export interface Evidence {
  /** False if the text isn't of this kind. `stored` is a number that a workbook holds as a number. */
  add(text: string, stored: boolean): boolean;
  /** The type of everything added. */
  type(decimal: DecimalMark | undefined): ColumnType;
  /** The decimal marks or date orders that some value can only be read with. */
  proven?: Set<string>;
  /** The values that prove one. */
  proofs?: Sample;
  /** Some proof is no pair of small numbers, as the version `10.1` is. */
  firm?: boolean;
  /** The values that read two ways. */
  doubts?: Sample;
  /** How values are written: the marks of numbers that read two ways, or the styles of dates. */
  styles?: Set<string>;
}

interface Sample {
  first: string;
  count: number;
}

function including(text: string, sample: Sample = { first: text, count: 0 }): Sample {
  sample.count++;
  return sample;
}

/** Telephone numbers and IP addresses, if they are all of one length. */
const CODE_IN_GROUPS = /^\d{1,3}(?:[ .]\d{3}){2,}$/;

export function numberEvidence({ decimal }: Conventions, key: boolean): Evidence {
  const marks: DecimalMark[] = decimal ? [decimal] : [".", ","];
  const fractionsWith = new Set<DecimalMark>();
  const proven = new Set<string>();
  const styles = new Set<string>();
  let storedFractions = false;
  let ordinary = false;
  let codeLength: number | undefined;
  const evidence: Evidence = {
    proven,
    styles,
    add(text, stored) {
      if (codeLength !== 0) {
        codeLength = CODE_IN_GROUPS.test(text) && (codeLength ?? text.length) === text.length ? text.length : 0;
      }
      // A column of nothing but (1) and (2) holds footnotes, not losses.
      ordinary ||= !/[)-]$/.test(text) || /[.,]/.test(text);
      if (fits("integer", text)) return true;
      if (key) return false;
      storedFractions ||= stored;
      if (stored) return true;
      let readings = 0;
      let lastMark = "";
      for (const mark of marks) {
        const plain = readNumber(text, mark);
        if (plain === undefined) continue;
        if (plain.includes(".")) fractionsWith.add(mark);
        readings++;
        lastMark = mark;
      }
      if (readings === 1) {
        proven.add(lastMark);
        evidence.firm ||= !/^\d{1,3}[.,]\d$/.test(text);
        evidence.proofs = including(text, evidence.proofs);
      } else if (readings === 2 && readsEitherWay(text)) {
        evidence.doubts = including(text, evidence.doubts);
        styles.add(/[,，]/.test(text) ? "," : ".");
      }
      return readings > 0;
    },
    type(mark) {
      if (proven.size > 1 || codeLength || !ordinary) return "text";
      return storedFractions || (mark ? fractionsWith.has(mark) : fractionsWith.size > 0) ? "decimal" : "integer";
    },
  };
  return evidence;
}

export function momentEvidence(conventions: Conventions): Evidence {
  const types = new Set<ColumnType>();
  const proven = new Set<string>();
  const styles = new Set<string>();
  const evidence: Evidence = {
    proven,
    styles,
    add(text) {
      const moment = readMoment(text, conventions);
      if (!moment) return false;
      types.add(moment.offset ? "timestamptz" : moment.time ? "timestamp" : "date");
      if (moment.proves) {
        proven.add(moment.proves);
        evidence.proofs = including(text, evidence.proofs);
      }
      if (moment.twoWay) evidence.doubts = including(text, evidence.doubts);
      if (moment.style) styles.add(moment.style);
      return true;
    },
    type() {
      if (proven.size > 1) return "text";
      if (types.has("timestamptz")) return types.size === 1 ? "timestamptz" : "text";
      return types.has("timestamp") ? "timestamp" : "date";
    },
  };
  return evidence;
}

/** 1:23 and 10:30 may be scores or durations, until a value has seconds, AM or PM, or a zero in front. */
function clockEvidence(): Evidence {
  let sure = false;
  return {
    add(text) {
      sure ||= /^0\d|:\d\d:|m/i.test(text);
      return readClock(text) !== undefined;
    },
    type: () => (sure ? "time" : "text"),
  };
}

function booleanEvidence(): Evidence {
  const words = new Set<string>();
  return {
    add: (text) => readBoolean(text) !== undefined && words.add(text.toLowerCase()).size <= 2,
    type: () => (areBooleans(words) ? "boolean" : "text"),
  };
}

/** A fresh collector for each kind that a column may turn out to be. No text is of two kinds. */
export function candidates(conventions: Conventions, key: boolean): Evidence[] {
  const uuids: Evidence = { add: (text) => fits("uuid", key ? text : text.toLowerCase()), type: () => "uuid" };
  const forKeys = [numberEvidence(conventions, key), momentEvidence(conventions), uuids];
  return key ? forKeys : [...forKeys, clockEvidence(), booleanEvidence()];
}
