import fc from "fast-check";

export const SEEDED = { seed: 20_260_105, numRuns: 500 };

export const columnsOf = (types) => Object.entries(types).map(([name, type]) => ({ name, type }));

/** Short text, made of what encodings get wrong. */
export const trickyText = fc.string({
  unit: fc.constantFrom("a", "|", "=", "\\", "u", "u0000", "\0", " ", "\n", "😀", "\ud83d", "\ude00", "\ufffd"),
  maxLength: 6,
});

export const DEFAULT_RULES = { trim: true, precision: null, ignored: [] };
