// A shape's own text leaves out its reference system, so ours starts with that, as PostGIS's does: SRID=4326;POINT (1 2)
import type { SqlColumn } from "../database/relations.js";

/** The reference system that SQL Server gives a shape whose text names none. */
const DEFAULT_SRIDS: Record<string, number> = { geography: 4326, geometry: 0 };

export function isSpatial({ native }: SqlColumn): boolean {
  return Object.hasOwn(DEFAULT_SRIDS, native);
}

/** `shape` is a column's name. */
export function shapeAsText(shape: string): string {
  const prefix = `CASE ${shape}.STSrid WHEN 0 THEN N'' ELSE N'SRID=' + CAST(${shape}.STSrid AS nvarchar(11)) + N';' END`;
  return `${prefix} + ${shape}.AsTextZM()`;
}

/** Only a well-formed prefix is cut off. The server refuses any other, as part of the shape. */
export function shapeFromText(text: string, { native }: SqlColumn): string {
  const end = `CASE WHEN ${text} LIKE 'SRID=[0-9]%;%' THEN CHARINDEX(';', ${text}) ELSE 0 END`;
  const given = `CAST(SUBSTRING(${text}, 6, NULLIF(${end}, 0) - 6) AS int)`;
  const shape = `SUBSTRING(${text}, ${end} + 1, DATALENGTH(${text}))`;
  return `${native}::STGeomFromText(${shape}, COALESCE(${given}, ${DEFAULT_SRIDS[native]}))`;
}
