import { strToU8, zipSync } from "fflate";

const RELATION = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";

/** The `s` of a cell with each format. */
export const STYLE = { date: 1, timestamp: 2, time: 3, zip: 4, money: 5, duration: 6, minutes: 7 };
const STYLES = `<styleSheet><numFmts>
  <numFmt numFmtId="164" formatCode="[$-409]dd\\.mm\\.yyyy\\ hh:mm"/><numFmt numFmtId="165" formatCode="00000"/>
  <numFmt numFmtId="166" formatCode="#,##0.00 &quot;days&quot;;[Red]0"/><numFmt numFmtId="167" formatCode="[mm]"/></numFmts>
  <cellStyleXfs><xf numFmtId="14"/></cellStyleXfs>
  <cellXfs>${[0, 14, 164, 21, 165, 166, 46, 167].map((id) => `<xf numFmtId="${id}"/>`).join("")}</cellXfs></styleSheet>`;

const relations = (list) =>
  `<Relationships>${list.map(([id, kind, target]) => `<Relationship Id="${id}" Type="${RELATION}/${kind}" Target="${target}"/>`).join("")}</Relationships>`;

/**
 * The bytes of a workbook. A cell is null, a number, a boolean, a text, `{shared}` with a shared string's XML,
 * or `{xml}` with a cell's attributes and content.
 */
export function workbook(sheets, { date1904 = false, level = 1, calculation = "" } = {}) {
  const strings = [];
  function cellXml(cell) {
    if (typeof cell === "number") return `><v>${cell}</v>`;
    if (typeof cell === "boolean") return `t="b"><v>${Number(cell)}</v>`;
    return cell.xml ?? `t="s"><v>${strings.push(cell.shared ?? `<t>${cell}</t>`) - 1}</v>`;
  }
  const rowXml = (cells, at) =>
    `<row r="${at + 1}">${cells.map((cell, column) => (cell === null ? "" : `<c r="${"ABCDEFGHIJKL"[column]}${at + 1}" ${cellXml(cell)}</c>`)).join("")}</row>`;
  const listed = sheets.map(
    ({ name = "Data", state = "visible" }, at) => `<sheet name="${name}" state="${state}" r:id="s${at}"/>`,
  );
  const parts = {
    "[Content_Types].xml": "<Types/>",
    "_rels/.rels": relations([["w", "officeDocument", "xl/workbook.xml"]]),
    "xl/workbook.xml": `<x:workbook><x:workbookPr date1904="${date1904}"/><sheets>${listed.join("")}</sheets>${calculation}</x:workbook>`,
    "xl/_rels/workbook.xml.rels": relations([
      ["t", "sharedStrings", "sharedStrings.xml"],
      ["y", "styles", "/xl/styles.xml"],
      ...sheets.map((_, at) => [`s${at}`, "worksheet", `worksheets/${at}.xml`]),
    ]),
    "xl/styles.xml": STYLES,
  };
  sheets.forEach(({ rows, merged = [] }, at) => {
    const merges = merged.map((ref) => `<mergeCell ref="${ref}"/>`).join("");
    parts[`xl/worksheets/${at}.xml`] =
      `<worksheet><sheetData>${rows.map(rowXml).join("")}</sheetData><mergeCells>${merges}</mergeCells></worksheet>`;
  });
  parts["xl/sharedStrings.xml"] = `<sst>${strings.map((xml) => `<si>${xml}</si>`).join("")}</sst>`;
  return zipSync(Object.fromEntries(Object.entries(parts).map(([name, xml]) => [name, strToU8(xml)])), { level });
}
