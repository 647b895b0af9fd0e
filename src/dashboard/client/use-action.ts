import { useState } from "react";
import { toast } from "../ui/toasts.tsx";
import { refresh } from "./refresh.ts";
import { ApiError, asApiError } from "./request.ts";

/** Throws a mutation's refusal. */
export function accepted<Payload extends { userErrors: { code: string; message: string }[] }>(
  payload: Payload,
): Payload {
  const [refusal] = payload.userErrors;
  if (refusal) throw new ApiError(refusal.code, refusal.message);
  return payload;
}

/** Something that the user asked for. Its failure is a toast, unless the caller shows `error` inline. */
export function useAction({ inline = false } = {}) {
  const [state, setState] = useState<{ busy: boolean; error?: string }>({ busy: false });
  async function run(work: () => Promise<unknown>): Promise<void> {
    setState({ busy: true });
    const error = await work().then(
      () => undefined,
      (thrown) => asApiError(thrown).message,
    );
    if (error && !inline) toast(error, { failed: true });
    setState({ busy: false, error });
    refresh();
  }
  return { ...state, run };
}
