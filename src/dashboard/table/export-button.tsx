import { useRef, useState } from "react";
import { BASE } from "../client/base.ts";
import { ApiError, send } from "../client/request.ts";
import { credentials } from "../client/token.ts";
import { Button } from "../ui/button.tsx";
import { ConfirmDialog } from "../ui/dialog.tsx";
import { save, saveBlob } from "../ui/save.ts";

const FORMS = [
  {
    query: "bom=true",
    name: "For spreadsheets",
    text: "Excel shows accents right. Text that it would run as a formula, such as +46 70 or =A1, gets an apostrophe before it.",
  },
  {
    query: "raw=true",
    name: "Exact",
    text: "Each value just as it is, for programs. A spreadsheet may run what looks like a formula.",
  },
] as const;

/** A link can't carry a token, so with one the file is fetched first. Without one the browser streams it to disk. */
async function download(url: string, signal: AbortSignal): Promise<void> {
  const response = await send(url, { signal });
  if (!response.ok) {
    const refusal = await response.json().catch(() => undefined);
    const cause = refusal?.errors?.[0]?.message ?? `The server answered with status ${response.status}.`;
    throw new ApiError("EXPORT_FAILED", `Nothing was exported. ${cause}`);
  }
  const name = decodeURIComponent(response.headers.get("content-disposition")?.split("''")[1] ?? "rowtrail.csv");
  if (credentials.get().token === null) {
    await response.body?.cancel();
    return save(BASE + url, name);
  }
  const blob = await response.blob().catch(() => {
    throw new ApiError("EXPORT_FAILED", "The export was cut short, and nothing was saved. Try again.");
  });
  saveBlob(blob, name);
}

interface Props {
  /** What the file will have, as a sentence. */
  contents: string;
  findUrl(): Promise<string | undefined>;
}

export function ExportButton({ contents, findUrl }: Props) {
  const [asking, setAsking] = useState(false);
  const [form, setForm] = useState<string>(FORMS[0].query);
  const running = useRef<AbortController>(undefined);
  async function start(): Promise<void> {
    running.current = new AbortController();
    const { signal } = running.current;
    const url = await findUrl();
    if (!url) throw new ApiError("EXPORT_FAILED", "Nothing was exported. The pipeline is gone.");
    await download(`${url}${url.includes("?") ? "&" : "?"}${form}`, signal);
  }
  function close(): void {
    running.current?.abort();
    setAsking(false);
  }
  return (
    <>
      <span className="push">
        <Button icon="download" onClick={() => setAsking(true)}>
          Export CSV
        </Button>
      </span>
      {asking && (
        <ConfirmDialog title="Export as CSV" confirm="Export" onConfirm={start} onClose={close}>
          <p>{contents}</p>
          <fieldset className="choices" aria-label="Form">
            {FORMS.map(({ query, name, text }) => (
              <label key={query}>
                <input type="radio" name="form" checked={form === query} onChange={() => setForm(query)} />
                <strong>{name}</strong>
                <span className="small">{text}</span>
              </label>
            ))}
          </fieldset>
        </ConfirmDialog>
      )}
    </>
  );
}
