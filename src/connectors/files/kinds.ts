const SIGNATURES = [
  { hex: "504b0304", kind: "a zip archive or an Excel workbook. Unpack it, or use the type Excel" },
  { hex: "d0cf11e0", kind: "an old Excel workbook. Save it as .xlsx and use the type Excel" },
  { hex: "5041523115", kind: "a Parquet file. Use the type Parquet" },
  { hex: "1f8b08", kind: "compressed with gzip, which only a source can be. Unpack it first" },
  { hex: "28b52ffd", kind: "compressed with zstd. Unpack it first, or use gzip" },
  { hex: "fd377a58", kind: "compressed with xz. Unpack it first, or use gzip" },
];

/** For a file that was given the wrong type: what its first bytes show it to be, and what to do. */
export function otherKind(head: Buffer): string | undefined {
  const start = head.toString("hex", 0, 8);
  return SIGNATURES.find(({ hex }) => start.startsWith(hex))?.kind;
}
