import { readmitKey } from "../app/index.js";
import { visible } from "../base/index.js";
import type { CommonOptions } from "./options.js";
import { print, printJson } from "./output.js";
import { withService } from "./service.js";
import { workOptions } from "./work.js";

export function readmit(name: string, text: string, options: CommonOptions): Promise<void> {
  return withService(options, async ({ ask }) => {
    await ask(readmitKey, { pipeline: name, key: text }, workOptions(name, options));
    if (options.json) return printJson({ pipeline: name, readmitted: true });
    return print(
      `${visible(name)}: the next sync takes the key's row from the source again. Its history stays erased.`,
    );
  });
}
