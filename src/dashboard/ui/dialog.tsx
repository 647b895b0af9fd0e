import { type ReactNode, useId, useLayoutEffect, useRef } from "react";
import { useAction } from "../client/use-action.ts";
import { Button } from "./button.tsx";
import { Notice } from "./states.tsx";

interface Props {
  title: string;
  confirm: string;
  tone?: "primary" | "danger";
  disabled?: boolean;
  /** The dialog closes when this succeeds, and shows its error when it doesn't. */
  onConfirm(): Promise<void>;
  onClose(): void;
  children: ReactNode;
}

/** Asks before something is done. It is open for as long as it is rendered. */
export function ConfirmDialog({ title, confirm, tone = "primary", disabled, children, ...on }: Props) {
  const dialog = useRef<HTMLDialogElement>(null);
  const titleId = useId();
  const action = useAction({ inline: true });
  useLayoutEffect(() => dialog.current?.showModal(), []);
  const close = () => dialog.current?.close();
  return (
    <dialog ref={dialog} aria-labelledby={titleId} onClose={on.onClose}>
      <form
        onSubmit={(event) => {
          event.preventDefault();
          if (!action.busy && !disabled) action.run(() => on.onConfirm().then(close));
        }}
      >
        <div className="dialog-body">
          <h2 id={titleId}>{title}</h2>
          {children}
          {action.error && <Notice tone="bad">{action.error}</Notice>}
        </div>
        <footer>
          <Button onClick={close}>Cancel</Button>
          <Button type="submit" tone={tone} busy={action.busy} disabled={disabled}>
            {confirm}
          </Button>
        </footer>
      </form>
    </dialog>
  );
}
