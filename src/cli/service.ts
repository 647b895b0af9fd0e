// Where a command gets its answers: from the store that the configuration names, or from a server.
import { inputOf, type UseCase, WithNextStep } from "../app/index.js";
import { RowtrailError } from "../base/index.js";
import { openLocal } from "./local.js";
import { nextCommand } from "./next-command.js";
import { type CommonOptions, serverOf } from "./options.js";
import type { Asking, Way } from "./way.js";

function serviceOf(way: Way, options: CommonOptions) {
  /** Gives the answer to `use`, which takes its lists in their order. It may leave any, or the rest of one. */
  async function read<Input, Answer, T>(
    useCase: UseCase<Input, Answer>,
    input: NoInfer<Input>,
    use: (answer: Answer) => Promise<T>,
    asking: Asking = {},
  ): Promise<T> {
    return way.open(useCase, inputOf(useCase, input), use, asking).catch((error) => {
      if (!(error instanceof WithNextStep)) throw error;
      throw new RowtrailError(error.code, `${error.message} ${nextCommand(options, ...error.words)}`);
    });
  }
  /** For an answer without lists. */
  const ask = <Input, Answer>(useCase: UseCase<Input, Answer>, input: NoInfer<Input>, asking?: Asking) =>
    read(useCase, input, async (answer) => answer, asking);
  return { read, ask, persist: way.persist };
}

export type Service = ReturnType<typeof serviceOf>;

export async function withService<T>(options: CommonOptions, work: (service: Service) => Promise<T>): Promise<T> {
  const server = serverOf(options);
  const way = server === undefined ? openLocal(options) : (await import("./remote/way.js")).openRemote(server);
  try {
    return await work(serviceOf(way, options));
  } finally {
    await way.close();
  }
}

/** For a command that asks one thing. */
export function withAnswer<Input, Answer, T>(
  options: CommonOptions,
  useCase: UseCase<Input, Answer>,
  input: NoInfer<Input>,
  use: (answer: Answer) => Promise<T>,
  asking?: Asking,
): Promise<T> {
  return withService(options, ({ read }) => read(useCase, input, use, asking));
}
