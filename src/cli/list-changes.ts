import {
  askChanges,
  askDelivered,
  awaitArrival,
  type FilterOptions,
  type SideOptions,
  type ToldDelivery,
} from "../app/index.js";
import { badUsage } from "./exit.js";
import { firstItems, type ListOptions, limitOf, linesOf, listing, printList } from "./lists.js";
import { hasReader, jsonText, print, stream } from "./output.js";
import { deliveryLines, deliveryToJson, eventLines, eventToJson } from "./row-events.js";
import { type Service, withService } from "./service.js";
import { stopSignal } from "./signals.js";
import { colours } from "./text.js";

interface ChangesOptions extends ListOptions, FilterOptions, SideOptions {
  since?: Date;
  until?: Date;
  delivered?: boolean;
  key?: string;
  after?: string;
  follow?: boolean;
}

/** JSON has no line that says that there are more, or none. */
async function printFirst<T>(source: AsyncIterable<T[]>, options: ListOptions, show: (item: T) => string[]) {
  if (options.json) return stream(linesOf(firstItems(source, limitOf(options)).batches, show));
  if ((await printList(source, options, show)) === 0) await print("There are no such changes.");
}

function printSourceChanges({ read }: Service, pipelines: string[], options: ChangesOptions): Promise<void> {
  return read(askChanges, { ...listing(options), pipelines }, (events) =>
    printFirst(events, options, ({ pipeline, ...event }) =>
      options.json
        ? [jsonText({ pipeline, ...eventToJson(event) })]
        : eventLines(event, { ...options, name: pipeline }),
    ),
  );
}

async function printDelivered({ read, ask, persist }: Service, pipelines: string[], options: ChangesOptions) {
  let { after } = options;
  function show({ pipeline, ...change }: ToldDelivery & { pipeline: string }): string[] {
    after = change.cursor;
    return options.json
      ? [jsonText({ pipeline, ...deliveryToJson(change) })]
      : deliveryLines(change, { ...options, name: pipeline });
  }
  /** `after` always stands at the last change that was printed, so a round that breaks off is simply begun again. */
  async function follow(signal: AbortSignal): Promise<void> {
    async function* untilStopped(texts: AsyncIterable<string>) {
      for await (const text of texts) {
        yield text;
        signal.throwIfAborted();
      }
    }
    const round = () =>
      read(
        askDelivered,
        { ...options, pipelines, after },
        async ({ through, end, changes }) => {
          await stream(untilStopped(linesOf(changes, show)));
          after = end;
          return through;
        },
        { signal },
      );
    for (;;) {
      const through = await persist(round, signal);
      if (!hasReader()) return;
      await persist(() => ask(awaitArrival, { through }, { signal }), signal);
    }
  }
  if (options.follow) {
    const signal = stopSignal();
    await follow(signal).catch((error) => {
      if (!signal.aborted) throw error;
    });
  } else
    await read(askDelivered, { ...listing(options), pipelines }, ({ changes }) => printFirst(changes, options, show));
  if (after && !options.json) await print(colours.dim(`Go on from here with --after ${after}`));
}

function checkOptions(names: string[], { delivered, key, after, follow, limit, until }: ChangesOptions): void {
  if (!delivered && (follow || (key ?? after) !== undefined)) {
    throw badUsage('--after, --follow and --key go with --delivered. For one row of the source, use "history".');
  }
  if (follow && (limit ?? until) !== undefined)
    throw badUsage("--follow has no end, so leave out --limit and --until.");
  if (key !== undefined && names.length !== 1) throw badUsage("A key belongs to one table. Name just that pipeline.");
}

export function changes(names: string[], options: ChangesOptions): Promise<void> {
  checkOptions(names, options);
  return withService(options, (service) =>
    (options.delivered ? printDelivered : printSourceChanges)(service, names, options),
  );
}
