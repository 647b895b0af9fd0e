import { exportStore } from "../log/backup/export.js";
import { importStore } from "../log/backup/import.js";
import { counted } from "../rows/errors.js";
import type { CommonOptions } from "./options.js";
import { print, printJson, showStatus } from "./output.js";
import { openConfig, type Project, withStore } from "./project.js";
import { stopSignal } from "./signals.js";
import { visible } from "./text.js";

function transfer(move: typeof exportStore, words: { doing: string; done: string; preposition: string }) {
  return async (file: string, options: CommonOptions): Promise<void> => {
    const work = async ({ store }: Project) => {
      showStatus(`${words.doing}…`);
      const contents = await move(store, file, stopSignal());
      if (options.json) return printJson({ file, ...contents });
      const { pipelines, events, snapshots, versions } = contents;
      const counts = [counted(events, "event"), counted(snapshots, "snapshot"), counted(versions, "row version")];
      return print(
        `${words.done} ${counted(pipelines, "pipeline")} (${counts.join(", ")}) ${words.preposition} ${visible(file)}`,
      );
    };
    await withStore(await openConfig(options), work, { importing: move === importStore });
  };
}

export const storeExport = transfer(exportStore, { doing: "exporting", done: "Exported", preposition: "to" });
export const storeImport = transfer(importStore, { doing: "importing", done: "Imported", preposition: "from" });
