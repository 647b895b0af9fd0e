import { encodeKey, storedTable } from "../app/index.js";
import { quote, RowtrailError, visible } from "../base/index.js";
import { deliveriesOfCells } from "../delivery/index.js";
import {
  blameRow,
  type GivenMoment,
  keyColumnsIn,
  keysAt,
  openHistory,
  rowsByKey,
  snapshotAt,
} from "../history/index.js";
import { type Cell, type Column, cellToJson, keyToJson } from "../rows/index.js";
import { firstPage } from "../store/index.js";
import { showKey } from "./changes.js";
import type { CommonOptions } from "./options.js";
import { print, printJson } from "./output.js";
import { withProjectToRead } from "./project.js";
import {
  decisionToJson,
  describeDecider,
  type ToldDelivery,
  type ToldEvent,
  withApprovals,
  withOutcomes,
} from "./row-events.js";
import { table } from "./table.js";
import { colours, time } from "./text.js";
import { showValue } from "./values.js";

interface BlameOptions extends CommonOptions {
  at?: GivenMoment;
  full?: boolean;
}

interface Blamed {
  column: Column;
  cell: Cell;
  event: ToldEvent | undefined;
  delivery: ToldDelivery | undefined;
}

function toJson({ column, cell, event, delivery }: Blamed) {
  const decision = delivery?.decision ? decisionToJson(delivery.decision) : null;
  return {
    column: column.name,
    value: cellToJson(column.type, cell),
    event: event
      ? {
          snapshot: event.snapshot,
          at: event.sealed?.createdAt,
          run: event.sealed?.runId,
          kind: event.change.kind,
          decisions: event.decisions.map(decisionToJson),
        }
      : null,
    delivery: delivery ? { at: delivery.arrival.deliveredAt, run: delivery.arrival.runId, decision } : null,
  };
}

function describeDelivery({ event, delivery }: Blamed): string {
  if (delivery) {
    const { arrival, decision } = delivery;
    return time(arrival.deliveredAt) + (decision ? `, approved by ${describeDecider(decision)}` : "");
  }
  const state = event?.outcome?.state;
  if (state === "WITHHELD")
    return `${colours.red("withheld")}; rejected by ${describeDecider(event?.decisions.at(-1))}`;
  return state === "HELD" ? colours.yellow("held for review") : state === "APPROVED" ? colours.yellow("not yet") : "";
}

function cellsOf(blamed: Blamed, { full }: BlameOptions): string[] {
  const { column, cell, event } = blamed;
  const since = event?.sealed ? time(event.sealed.createdAt) : colours.dim("no longer kept");
  const value = showValue({ type: column.type, cell }, { full });
  return [visible(column.name), value, since, String(event?.snapshot ?? ""), describeDelivery(blamed)];
}

export function blame(name: string, text: string, options: BlameOptions): Promise<void> {
  return withProjectToRead(options, async (project) => {
    const { db } = project;
    const { id } = await storedTable(project, name);
    const { number } = await snapshotAt(db, id, options.at);
    const history = await openHistory(db, id);
    const keys = await keysAt(history, [encodeKey(history, { text }, number)], number);
    const [row] = (await firstPage(rowsByKey(history, number, [...keys.values()]), 1)).items;
    if (!row) {
      const advice = 'See when it was there with "history", and give such a moment with --at.';
      throw new RowtrailError("ROW_NOT_FOUND", `Snapshot ${number} has no row with the key ${quote(text)}. ${advice}`);
    }
    const { key, version, layout } = row;
    const cells = await blameRow(history, version, layout.columns);
    const given = [...new Set(cells.flatMap(({ event }) => event ?? []))];
    const events = await withOutcomes(given.map((event) => ({ ...event, history })));
    const arrived = await deliveriesOfCells(history, version ?? 0, cells);
    const deliveries = await withApprovals(db, [...new Set(arrived.flatMap((each) => each ?? []))]);
    const blamed = cells.map(
      ({ column, event }, at): Blamed => ({
        column,
        cell: row.cells[at] ?? null,
        event: events.find((each) => each.id === event?.id),
        delivery: deliveries.find(({ place }) => place === arrived[at]?.place),
      }),
    );
    const keyColumns = keyColumnsIn(layout, key);
    if (options.json)
      return printJson({ snapshot: number, key: keyToJson(keyColumns, key), cells: blamed.map(toJson) });
    const headings = ["Column", "Value", "Since", "Snapshot", "Delivered"].map(colours.dim);
    await print(
      `${colours.bold(showKey({ key, keyColumns }))} in snapshot ${number}`,
      ...table([headings, ...blamed.map((each) => cellsOf(each, options))]),
    );
  });
}
