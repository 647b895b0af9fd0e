import type { Config, GroupConfig, PipelineConfig } from "./types.js";

type Named = { name: string };

export function pipelineNamed({ pipelines }: Config, name: string): PipelineConfig | undefined {
  return pipelines.find((each) => each.name === name);
}

/**
 * What the configuration says about one of the `stored` pipelines, unless it has left. `renamedFrom` claims it only
 * while the new name has no history of its own.
 */
export function configOf(config: Config, { name }: Named, stored: readonly Named[]): PipelineConfig | undefined {
  return (
    pipelineNamed(config, name) ??
    config.pipelines.find((each) => each.renamedFrom === name && !stored.some((other) => other.name === each.name))
  );
}

export function groupNamed({ groups }: Config, name: string): GroupConfig | undefined {
  return groups.find((each) => each.name === name);
}
