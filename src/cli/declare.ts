import { type Command, Option } from "commander";
import { badUsage, EXIT, type ExitStatus } from "./exit.js";
import { type CommonOptions, serverOf } from "./options.js";

// biome-ignore lint/suspicious/noConfusingVoidType: a command that returns nothing is done
type Action = (...argumentsThenOptions: never[]) => Promise<ExitStatus | void>;

export const configOption = () =>
  new Option("-c, --config <file>", "the configuration (default: rowtrail.yaml, .yml or .json)");

export const serverOption = () => new Option("--server <url>", "go through this server (default: ROWTRAIL_URL)");

/**
 * Where a command can work. One that is `local` might be taken to reach the server's store, so it is refused beside
 * ROWTRAIL_URL too. One that `starts` something here can't be.
 */
type Where = "anywhere" | "local" | "starts";

function checkWhere(command: Command, where: Where, options: CommonOptions): void {
  const name = command.parent?.parent ? `${command.parent.name()} ${command.name()}` : command.name();
  const local = `"${name}" works only where the configuration is, and not through a server.`;
  if (options.server !== undefined && where !== "anywhere") throw badUsage(`${local} Leave out --server.`);
  if (serverOf(options) !== undefined && where === "local")
    throw badUsage(`${local} Unset ROWTRAIL_URL, or name the configuration with -c.`);
  if (options.server !== undefined && options.config !== undefined)
    throw badUsage("A server has its own configuration. Give --server or -c, and not both.");
}

/**
 * Adds a command whose module is loaded only when it runs. Its action gets the arguments and then the options, and
 * returns its exit status, or nothing when it is done.
 */
export function declare(
  parent: Command,
  usage: string,
  description: string,
  load: () => Promise<Action>,
  { json = true, where = "anywhere" }: { json?: boolean; where?: Where } = {},
): Command {
  const command = parent.command(usage).description(description).addOption(configOption());
  command.addOption(serverOption().hideHelp(where !== "anywhere"));
  if (json) command.option("--json", "print the result as JSON");
  return command.action(async () => {
    checkWhere(command, where, command.optsWithGlobals());
    const given = [...command.processedArgs, command.optsWithGlobals()] as never[];
    process.exitCode = (await (await load())(...given)) ?? EXIT.done;
  });
}
