import { useMutation } from "@tanstack/react-query";
import { BASE } from "../client/base.ts";
import { ApiError, send } from "../client/request.ts";
import { credentials } from "../client/token.ts";
import { Button } from "../ui/button.tsx";

const KEEP_BLOB_MILLISECONDS = 60_000;

const save = (href: string, download: string) => Object.assign(document.createElement("a"), { href, download }).click();

/** A link can't carry a token, so with one the file is fetched first. Without one the browser streams it to disk. */
async function download(url: string, fileName: string): Promise<void> {
  const response = await send(url);
  if (!response.ok) {
    const refusal = await response.json().catch(() => undefined);
    const cause = refusal?.errors?.[0]?.message ?? `The server answered with status ${response.status}.`;
    throw new ApiError("EXPORT_FAILED", `Nothing was exported. ${cause}`);
  }
  if (credentials.get().token === null) {
    await response.body?.cancel();
    return save(BASE + url, fileName);
  }
  const blob = await response.blob().catch(() => {
    throw new ApiError("EXPORT_FAILED", "The export was cut short, and nothing was saved. Try again.");
  });
  const href = URL.createObjectURL(blob);
  save(href, fileName);
  setTimeout(() => URL.revokeObjectURL(href), KEEP_BLOB_MILLISECONDS);
}

export function ExportButton({ url, fileName }: { url: string; fileName: string }) {
  const exporting = useMutation({ mutationFn: () => download(url, fileName) });
  return (
    <Button icon="download" busy={exporting.isPending} onClick={() => exporting.mutate()}>
      Export CSV
    </Button>
  );
}
