import type { UseCase, Watching } from "../app/index.js";

export interface Asking extends Watching {
  /** A server's answer is awaited even after the signal, since it says what there is to stop. */
  finishes?: boolean;
}

/** A way to get answers: in this process, or from a server. */
export interface Way {
  open<Input, Answer, T>(
    useCase: UseCase<Input, Answer>,
    input: Input,
    use: (answer: Answer) => Promise<T>,
    asking: Asking,
  ): Promise<T>;
  /** For what is harmless to repeat: tries again while a server that has answered before is away. */
  persist<T>(attempt: () => Promise<T>, signal?: AbortSignal): Promise<T>;
  close(): Promise<void>;
}
