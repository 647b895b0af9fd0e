import { type AnswerOf, askBlame } from "../app/index.js";
import { visible } from "../base/index.js";
import type { GivenMoment } from "../history/index.js";
import { cellToJson, keyToJson } from "../rows/index.js";
import { showKey } from "./changes.js";
import type { CommonOptions } from "./options.js";
import { print, printJson } from "./output.js";
import { describeDecider } from "./row-events.js";
import { withAnswer } from "./service.js";
import { table } from "./table.js";
import { colours, time } from "./text.js";
import { showValue } from "./values.js";

interface BlameOptions extends CommonOptions {
  at?: GivenMoment;
  full?: boolean;
}

type Blamed = AnswerOf<typeof askBlame>["cells"][number];

function toJson({ column, cell, event, delivery }: Blamed) {
  return {
    column: column.name,
    value: cellToJson(column.type, cell),
    event: event
      ? { snapshot: event.snapshot, at: event.at, run: event.run, kind: event.change.kind, decisions: event.decisions }
      : null,
    delivery: delivery ? { at: delivery.at, run: delivery.run, decision: delivery.decision } : null,
  };
}

function describeDelivery({ event, delivery }: Blamed): string {
  if (delivery)
    return time(delivery.at) + (delivery.decision ? `, approved by ${describeDecider(delivery.decision)}` : "");
  const state = event?.outcome?.state;
  if (state === "WITHHELD")
    return `${colours.red("withheld")}; rejected by ${describeDecider(event?.decisions.at(-1))}`;
  return state === "HELD" ? colours.yellow("held for review") : state === "APPROVED" ? colours.yellow("not yet") : "";
}

function cellsOf(blamed: Blamed, { full }: BlameOptions): string[] {
  const { column, cell, event } = blamed;
  const since = event?.at ? time(event.at) : colours.dim("no longer kept");
  const value = showValue({ type: column.type, cell }, { full });
  return [visible(column.name), value, since, String(event?.snapshot ?? ""), describeDelivery(blamed)];
}

export function blame(pipeline: string, text: string, options: BlameOptions): Promise<void> {
  return withAnswer(options, askBlame, { ...options, pipeline, key: text }, ({ snapshot, key, keyColumns, cells }) => {
    if (options.json) return printJson({ snapshot, key: keyToJson(keyColumns, key), cells: cells.map(toJson) });
    const headings = ["Column", "Value", "Since", "Snapshot", "Delivered"].map(colours.dim);
    return print(
      `${colours.bold(showKey({ key, keyColumns }))} in snapshot ${snapshot}`,
      ...table([headings, ...cells.map((each) => cellsOf(each, options))]),
    );
  });
}
