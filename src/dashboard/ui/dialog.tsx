import { useMutation } from "@tanstack/react-query";
import { type ReactNode, useId, useLayoutEffect, useRef } from "react";
import { Button } from "./button.tsx";
import { Notice } from "./states.tsx";

interface Props {
  title: string;
  confirm: string;
  tone?: "primary" | "danger";
  disabled?: boolean;
  /** The dialog closes when this succeeds, and shows its error when it doesn't. `left` aborts however the dialog goes. */
  onConfirm(left: AbortSignal): Promise<void>;
  onClose(): void;
  children: ReactNode;
}

/** Asks before something is done. It is open for as long as it is rendered. */
export function ConfirmDialog({ title, confirm, tone = "primary", disabled, children, ...on }: Props) {
  const dialog = useRef<HTMLDialogElement>(null);
  const leaving = useRef(new AbortController());
  const titleId = useId();
  useLayoutEffect(() => {
    dialog.current?.showModal();
    // The question is read first. A phone's keyboard would cover it, so only a field that must be filled takes the focus.
    const find = (selector: string) => dialog.current?.querySelector<HTMLElement>(selector);
    (find("input:required") ?? find("h2"))?.focus();
    leaving.current = new AbortController();
    return () => leaving.current.abort();
  }, []);
  const close = () => dialog.current?.close();
  // Its error is shown below, and not as a toast.
  const action = useMutation({
    mutationFn: () => on.onConfirm(leaving.current.signal),
    onSuccess: close,
    onError: undefined,
  });
  return (
    <dialog ref={dialog} aria-labelledby={titleId} onClose={on.onClose}>
      <form
        onSubmit={(event) => {
          event.preventDefault();
          if (!action.isPending && !disabled) action.mutate();
        }}
      >
        <div className="dialog-body">
          <h2 id={titleId} tabIndex={-1}>
            {title}
          </h2>
          {children}
          {action.error && <Notice tone="bad">{action.error.message}</Notice>}
        </div>
        <footer>
          <Button onClick={close}>Cancel</Button>
          <Button type="submit" tone={tone} busy={action.isPending} disabled={disabled}>
            {confirm}
          </Button>
        </footer>
      </form>
    </dialog>
  );
}
