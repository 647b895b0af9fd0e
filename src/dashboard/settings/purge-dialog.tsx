import { useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { WouldPurge, type WouldPurgeVariables } from "../client/operations.generated.ts";
import { apiQuery } from "../client/queries.ts";
import { ApiError, request } from "../client/request.ts";
import { Button } from "../ui/button.tsx";
import { ConfirmDialog } from "../ui/dialog.tsx";
import { counted } from "../ui/format.ts";
import { Notice, Skeleton } from "../ui/states.tsx";
import { Time } from "../ui/time.tsx";
import { toast } from "../ui/toasts.tsx";

export const purgedIn = (data: WouldPurge | undefined) => data?.pipeline?.retention.wouldPurge ?? [];

function Purged({ data }: { data: WouldPurge }) {
  const [purged, days] = [purgedIn(data), data.pipeline?.retention.historyDays];
  if (purged.length === 0) return <p>Nothing is purged now.</p>;
  return (
    <>
      <p>
        <strong>This purges {counted(purged.length, "snapshot")}, which can't be undone:</strong>
      </p>
      <ul className="coverage purged" aria-label="Purged snapshots">
        {purged.map(({ number, createdAt }) => (
          <li key={number}>
            Snapshot {number}{" "}
            <span className="muted">
              <Time at={createdAt} />
            </span>
          </li>
        ))}
      </ul>
      <p>
        A purged snapshot can't be pinned, and loses the order of its rows and the exact values of ignored columns. Row
        history still shows, compares and restores its rows
        {days
          ? `, but only while they are within the last ${counted(days, "day")}. Older ones go at the next sync.`
          : "."}
      </p>
    </>
  );
}

interface Props {
  title: string;
  confirm(purged: number): string;
  change: WouldPurgeVariables;
  onConfirm(): Promise<void>;
  onClose(): void;
  children?: ReactNode;
}

/** Asks before a change that may purge snapshots. It can't be confirmed without a true list of them. */
export function PurgeDialog({ title, confirm, change, onConfirm, onClose, children }: Props) {
  const preview = useQuery({ ...apiQuery(WouldPurge, change), placeholderData: undefined });
  const shown = preview.error ? undefined : preview.data;
  const numbers = purgedIn(shown).map(({ number }) => number);
  async function checkAndConfirm(left: AbortSignal): Promise<void> {
    if (purgedIn(await request(WouldPurge, change, left)).some(({ number }) => !numbers.includes(number)))
      throw new ApiError("MORE_TO_PURGE", "Nothing was changed: there is more to purge by now. Check the list again.");
    left.throwIfAborted();
    const tooLate = () => toast("It had already been sent, so it can't be withdrawn.", { failed: true });
    left.addEventListener("abort", tooLate);
    await onConfirm().finally(() => left.removeEventListener("abort", tooLate));
  }
  return (
    <ConfirmDialog
      title={title}
      confirm={confirm(numbers.length)}
      tone={numbers.length > 0 ? "danger" : "primary"}
      disabled={!shown}
      onConfirm={checkAndConfirm}
      onClose={onClose}
    >
      {children}
      {preview.error ? (
        <Notice tone="bad" action={<Button onClick={() => preview.refetch()}>Try again</Button>}>
          What this would purge isn't known, so it can't be confirmed. {preview.error.message}
        </Notice>
      ) : shown ? (
        <Purged data={shown} />
      ) : (
        <Skeleton />
      )}
    </ConfirmDialog>
  );
}
