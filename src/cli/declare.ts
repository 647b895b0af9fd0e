import { type Command, Option } from "commander";
import { EXIT, type ExitStatus } from "./exit.js";

// biome-ignore lint/suspicious/noConfusingVoidType: a command that returns nothing is done
type Action = (...argumentsThenOptions: never[]) => Promise<ExitStatus | void>;

export const configOption = () =>
  new Option("-c, --config <file>", "the configuration (default: rowtrail.yaml, .yml or .json)");

/**
 * Adds a command whose module is loaded only when it runs. Its action gets the arguments and then the options, and
 * returns its exit status, or nothing when it is done.
 */
export function declare(
  parent: Command,
  usage: string,
  description: string,
  load: () => Promise<Action>,
  { json = true } = {},
): Command {
  const command = parent.command(usage).description(description).addOption(configOption());
  if (json) command.option("--json", "print the result as JSON");
  return command.action(async () => {
    const given = [...command.processedArgs, command.optsWithGlobals()] as never[];
    process.exitCode = (await (await load())(...given)) ?? EXIT.done;
  });
}
