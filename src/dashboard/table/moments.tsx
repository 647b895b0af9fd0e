import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { MomentChoices, type PipelineSummary, type Side } from "../client/operations.generated.ts";
import { apiQuery } from "../client/queries.ts";
import { setParams, usePlace } from "../shell/router.tsx";
import { ConfirmDialog } from "../ui/dialog.tsx";
import { Segments, Select } from "../ui/fields.tsx";
import { formatTime } from "../ui/format.ts";

/** A snapshot's number, a time, or a pin's label. */
export type Moment = number | string;

export function momentIn(text: string | null | undefined): Moment | undefined {
  return /^\d{1,9}$/.test(text ?? "") ? Number(text) : text || undefined;
}

const isTime = (moment: Moment): moment is string =>
  /^\d{4}-\d\d-\d\d/.test(String(moment)) && !Number.isNaN(Date.parse(String(moment)));

export function describeMoment(moment: Moment): string {
  if (typeof moment === "number") return moment === 0 ? "Nothing" : `Snapshot ${moment}`;
  return isTime(moment) ? formatTime(moment) : moment;
}

export const sideIn = (params: URLSearchParams): Side =>
  params.get("side") === "destination" ? "DESTINATION" : "SOURCE";

export const sideParam = (side: Side) => (side === "SOURCE" ? null : "destination");

const SIDES = [
  { value: "SOURCE", label: "Source" },
  { value: "DESTINATION", label: "Destination" },
] as const;

export function SideSwitch({ pipeline }: { pipeline: PipelineSummary }) {
  const side = sideIn(usePlace().params);
  if (!pipeline.gated && side === "SOURCE") return null;
  return (
    <Segments label="Side" choices={SIDES} value={side} onChange={(next) => setParams({ side: sideParam(next) })} />
  );
}

function TimeDialog({ start, onPick, onClose }: { start: string; onPick(time: string): void; onClose(): void }) {
  const [typed, setTyped] = useState(formatTime(start).replace(" ", "T"));
  // The field has whole seconds, and what happened within the chosen one is meant too.
  const pick = async () => onPick(new Date(new Date(typed).getTime() + 999).toISOString());
  return (
    <ConfirmDialog title="Go to a time" confirm="Show" onConfirm={pick} onClose={onClose}>
      <p>You get the last snapshot by then or, on the destination's side, the last delivery.</p>
      <label className="field">
        Time, in your time zone
        <input
          className="input"
          type="datetime-local"
          step={1}
          required
          max="9999-12-30T00:00"
          value={typed}
          onChange={(event) => setTyped(event.target.value)}
        />
      </label>
    </ConfirmDialog>
  );
}

interface Props {
  pipeline: string;
  label: string;
  /** Undefined follows the newest. */
  value: Moment | undefined;
  /** Whether that can be chosen. */
  newest?: boolean;
  onChange(moment: Moment | undefined): void;
}

/** No label has a line break in it. */
const ANY_TIME = "\n";

export function MomentSelect({ pipeline, label, value, newest, onChange }: Props) {
  const [asking, setAsking] = useState(false);
  const { snapshots, changedSnapshots } = useQuery(apiQuery(MomentChoices, { pipeline })).data?.pipeline ?? {};
  const known = new Map(
    [...(snapshots?.nodes ?? []), ...(changedSnapshots?.nodes ?? [])].map((each) => [each.number, each]),
  );
  const isListed = value === undefined || (typeof value === "number" && known.has(value));
  const choices = [
    ...(newest || value === undefined ? [{ value: "", label: "Newest" }] : []),
    { value: ANY_TIME, label: "A time…" },
    ...(isListed ? [] : [{ value: String(value), label: describeMoment(value) }]),
    ...[...known.values()]
      .sort((a, b) => b.number - a.number)
      .map(({ number, createdAt, label: pinned }) => ({
        value: String(number),
        label: `Snapshot ${number} · ${pinned ?? formatTime(createdAt).slice(0, 16)}`,
      })),
  ];
  return (
    <>
      <Select
        label={label}
        choices={choices}
        value={String(value ?? "")}
        onChange={(chosen) => (chosen === ANY_TIME ? setAsking(true) : onChange(momentIn(chosen)))}
      />
      {asking && (
        <TimeDialog
          start={value !== undefined && isTime(value) ? value : new Date().toISOString()}
          onPick={onChange}
          onClose={() => setAsking(false)}
        />
      )}
    </>
  );
}
