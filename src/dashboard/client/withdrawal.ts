import { toast } from "../ui/toasts.tsx";
import { WithdrawRequest } from "./operations.generated.ts";
import { ApiError, accepted, isOutage, request } from "./request.ts";

/** A withdrawal can overtake its request, which then isn't waiting yet. */
const PAUSES = [0, 300, 1_000];

export const newTicket = (): string => crypto.getRandomValues(new Uint32Array(4)).join("-");

/** A dialog's attempts share a ticket, since one whose connection was lost may still be waiting. */
const sentFrom = new WeakMap<AbortSignal, { ticket: string; attempts: number; answered: boolean }>();

interface Asked {
  pipeline: string;
  /** Aborts when the dialog goes. */
  left: AbortSignal;
  noun: string;
  /** What to say if it was done after all. */
  done: string;
}

/**
 * Sends a request that goes on without the page. Leaving its dialog takes it back, or says that it couldn't. Once the
 * reader has left, the outcome is told in a toast, and there is no result.
 */
export async function withdrawable<Result>(
  { pipeline, left, noun, done }: Asked,
  send: (ticket: string) => Promise<Result>,
): Promise<Result | undefined> {
  const sent = sentFrom.get(left) ?? { ticket: newTicket(), attempts: 0, answered: false };
  const { ticket } = sent;
  async function withdraw(): Promise<void> {
    let cause = "";
    for (const pause of PAUSES) {
      await new Promise((resolve) => setTimeout(resolve, pause));
      if (sent.answered) return;
      try {
        accepted((await request(WithdrawRequest, { pipeline, ticket })).withdrawRequest);
        const outcome =
          sent.attempts > 1 ? "The attempt whose answer was lost may have gone through." : "Nothing was changed.";
        return toast(`The ${noun} was withdrawn. ${outcome}`, { failed: sent.attempts > 1 });
      } catch (error) {
        cause = (error as Error).message;
      }
    }
    if (!sent.answered) toast(`The ${noun} couldn't be withdrawn, and may still happen. ${cause}`, { failed: true });
  }
  if (!sentFrom.has(left)) left.addEventListener("abort", withdraw, { once: true });
  sent.attempts = sent.answered ? 1 : sent.attempts + 1;
  sent.answered = false;
  sentFrom.set(left, sent);
  try {
    const result = await send(ticket);
    sent.answered = true;
    if (!left.aborted) return result;
    toast(`It was too late to withdraw the ${noun}. ${done}`, { failed: true });
  } catch (error) {
    // If only the connection was lost, it may still be waiting.
    sent.answered = !isOutage(error);
    if (!left.aborted) throw error;
    if (sent.answered && !(error instanceof ApiError && error.code === "WITHDRAWN"))
      toast(`The ${noun} wasn't withdrawn, and ended with an error. ${(error as Error).message}`, { failed: true });
  }
  return undefined;
}
