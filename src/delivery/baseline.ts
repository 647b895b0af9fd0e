import { type About, changesOnly, type Db, type NewEvent, patchBetween } from "../store/index.js";
import { type Baseline, baselineOf, deliveryEvent } from "./events.js";

export function readBaseline(db: Db, pipelineId: number): Promise<Baseline> {
  return baselineOf.read(db, pipelineId);
}

/** The event that makes a baseline what it should be, if it isn't. It repeats no sample that the log has. */
export function baselineChange(about: About, before: Baseline, after: Partial<Baseline>): NewEvent[] {
  const { samples, source, ...rest } = changesOnly(before, after);
  if (!samples && !source && Object.keys(rest).length === 0) return [];
  const known = new Map(before.samples.map((sample, at) => [JSON.stringify(sample), at]));
  const data = {
    ...rest,
    samples: samples?.map((sample) => known.get(JSON.stringify(sample)) ?? sample),
    source: source && patchBetween(before.source, source),
  };
  return [deliveryEvent("BaselineChanged", about, data)];
}
