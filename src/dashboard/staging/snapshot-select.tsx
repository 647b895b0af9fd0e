import { useQuery } from "@tanstack/react-query";
import { SnapshotChoices } from "../client/operations.generated.ts";
import { apiQuery } from "../client/queries.ts";
import { Select } from "../ui/fields.tsx";
import { formatTime } from "../ui/format.ts";

interface Props {
  pipeline: string;
  label: string;
  value: number;
  onChange(number: number): void;
}

export function SnapshotSelect({ pipeline, label, value, onChange }: Props) {
  const snapshots = useQuery(apiQuery(SnapshotChoices, { pipeline })).data?.pipeline?.snapshots.nodes;
  const choices = (snapshots ?? []).map(({ number, createdAt, label: pinned }) => ({
    value: String(number),
    label: `Snapshot ${number} · ${pinned ?? formatTime(createdAt).slice(0, 16)}`,
  }));
  if (!snapshots?.some(({ number }) => number === value)) {
    choices.push({
      value: String(value),
      label: value === 0 ? "Nothing" : `Snapshot ${value}${snapshots ? " · not retained" : ""}`,
    });
  }
  return (
    <Select label={label} choices={choices} value={String(value)} onChange={(chosen) => onChange(Number(chosen))} />
  );
}
