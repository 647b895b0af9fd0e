// The messages of pgoutput's first protocol version, as far as keys go.

/** A value that an update left as it was, and that is too large to be sent again. */
export const UNSENT = Symbol("unsent");

/** The values stay bytes, since only the key's are needed as text. It ends early where its message was cut short. */
export type Tuple = (Buffer | null | typeof UNSENT)[];

export interface SentColumn {
  name: string;
  /** Part of the replica identity, so its old value is sent too. */
  identifies: boolean;
}

export type Message =
  /** `commit` is where the transaction's commit record starts. */
  | { kind: "begin"; commit: bigint; xid: number }
  | { kind: "relation"; table: string; columns: SentColumn[] }
  /** An insert has only `after`, a delete only `before`, and an update `before` if the identity changed. */
  | { kind: "row"; table: string; before?: Tuple; after?: Tuple }
  | { kind: "truncate"; tables: string[] }
  | { kind: "other" };

function reader(bytes: Buffer) {
  let at = 0;
  const take = (length: number) => {
    if (at + length > bytes.length) throw new Error("a message of the log ends too early");
    at += length;
    return bytes.subarray(at - length, at);
  };
  return {
    take,
    left: () => bytes.length - at,
    letter: () => String.fromCharCode(take(1).readUInt8()),
    whole: (length: 1 | 2 | 4) => take(length).readUIntBE(0, length),
    text: () =>
      take(bytes.indexOf(0, at) + 1 - at)
        .subarray(0, -1)
        .toString(),
  };
}

type Reader = ReturnType<typeof reader>;

/** With the letter before it, which says whether it is the new row. */
function tuple({ whole, letter, take, left }: Reader): Tuple {
  const values: Tuple = [];
  if (left() < 3) return values;
  take(1);
  for (let count = whole(2); count > 0 && left() > 0; count--) {
    const form = letter();
    if (form === "n" || form === "u") values.push(form === "n" ? null : UNSENT);
    else if (form !== "t") throw new Error(`the log has a value of the unknown form ${form}`);
    else {
      const length = left() < 4 ? Number.POSITIVE_INFINITY : whole(4);
      if (length > left()) take(left());
      else values.push(take(length));
    }
  }
  return values;
}

function relation({ whole, text, take }: Reader): Message {
  const table = String(whole(4));
  // Its schema, its name and the kind of its identity.
  text();
  text();
  take(1);
  const columns = Array.from({ length: whole(2) }, () => {
    const column = { identifies: (whole(1) & 1) === 1, name: text() };
    // Its type and modifier.
    take(8);
    return column;
  });
  return { kind: "relation", table, columns };
}

export function parseMessage(bytes: Buffer): Message {
  const from = reader(bytes);
  const type = from.letter();
  switch (type) {
    case "B":
      return { kind: "begin", commit: bytes.readBigUInt64BE(1), xid: bytes.readUInt32BE(17) };
    case "R":
      return relation(from);
    case "I":
    case "U":
    case "D": {
      const table = String(from.whole(4));
      const before = bytes.toString("latin1", 5, 6) === "N" ? undefined : tuple(from);
      return { kind: "row", table, before, after: type === "D" ? undefined : tuple(from) };
    }
    case "T": {
      const length = from.whole(4);
      from.take(1);
      return { kind: "truncate", tables: Array.from({ length }, () => String(from.whole(4))) };
    }
    // A commit, a transaction's origin, and a type's name.
    case "C":
    case "O":
    case "Y":
      return { kind: "other" };
    default:
      throw new Error(`the log has a message of the unknown type ${type}`);
  }
}
