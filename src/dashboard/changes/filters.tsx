import type { Stats } from "../client/operations.generated.ts";
import { setParams, usePlace } from "../shell/router.tsx";
import { type Choice, Segments, Select } from "../ui/fields.tsx";
import { KINDS, kindIn, totalOf } from "./kinds.tsx";

export function KindFilter({ stats }: { stats: Stats | undefined }) {
  const kinds = KINDS.map(({ kind, stat, word }) => ({ value: kind, label: `${word}s`, count: stats?.[stat] }));
  return (
    <Segments
      label="Kind"
      value={kindIn(usePlace().params) ?? ""}
      choices={[{ value: "", label: "All", count: stats && totalOf(stats) }, ...kinds]}
      onChange={(kind) => setParams({ kind: kind || null })}
    />
  );
}

/** A filter that is kept in the URL parameter `name`. */
export function ParamFilter({ name, choices }: { name: string; choices: readonly Choice[] }) {
  const value = usePlace().params.get(name) ?? "";
  if (choices.length === 0 && value === "") return null;
  return (
    <Select
      label={`Filter by ${name}`}
      value={value}
      choices={[{ value: "", label: `Any ${name}` }, ...choices]}
      onChange={(chosen) => setParams({ [name]: chosen || null })}
    />
  );
}
