import { type AnswerOf, askHistory, type FilterOptions, type ItemOf } from "../app/index.js";
import { quote, visible } from "../base/index.js";
import { type ListOptions, limitOf, listing, moreLine, printList } from "./lists.js";
import { jsonText, print } from "./output.js";
import { deliveryLines, deliveryToJson, eventLines, eventToJson } from "./row-events.js";
import { withAnswer } from "./service.js";

interface HistoryOptions extends ListOptions, FilterOptions {
  since?: Date;
  until?: Date;
  related?: boolean;
  notThrough?: string[];
}

function linesOf(entry: ItemOf<AnswerOf<typeof askHistory>["entries"]>, delivers: boolean, options: HistoryOptions) {
  const { pipeline } = entry;
  const showing = { full: options.full, name: options.related ? pipeline : undefined, delivers };
  if ("cursor" in entry) return deliveryLines(entry, showing);
  if (!options.json) return eventLines(entry, showing);
  return [jsonText({ ...eventToJson(entry), restores: entry.restores?.map(deliveryToJson), pipeline })];
}

export function history(pipeline: string, key: string, options: HistoryOptions): Promise<void> {
  const input = { ...listing(options), pipeline, key, nested: options.json };
  return withAnswer(options, askHistory, input, async ({ delivers, erased, total = 0, entries }) => {
    const shown = await printList(entries, options, (entry) => linesOf(entry, delivers, options));
    if (options.json) return;
    if (shown === 0 && erased) return print("This key was erased, along with its history. Syncs skip it.");
    const filtered = options.kind ?? options.column ?? options.since ?? options.until;
    if (shown === 0) await print(`The key ${visible(quote(key))} has no ${filtered ? "such changes" : "history"}.`);
    if (total > limitOf(options)) await print(moreLine(limitOf(options), total, "newest"));
  });
}
