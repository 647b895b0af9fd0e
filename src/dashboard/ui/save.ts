const KEEP_BLOB_MILLISECONDS = 60_000;

export const save = (href: string, download: string): void =>
  Object.assign(document.createElement("a"), { href, download }).click();

export function saveBlob(blob: Blob, name: string): void {
  const href = URL.createObjectURL(blob);
  save(href, name);
  setTimeout(() => URL.revokeObjectURL(href), KEEP_BLOB_MILLISECONDS);
}
