export const formatCount = (count: number): string => count.toLocaleString("en-US");

export function counted(count: number, noun: string): string {
  return `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;
}

export function formatBytes(bytes: number): string {
  const units = ["B", "kB", "MB", "GB", "TB"];
  const power = Math.min(Math.floor(Math.log10(Math.max(bytes, 1)) / 3), units.length - 1);
  const amount = bytes / 1000 ** power;
  return `${amount.toFixed(power > 0 && amount < 100 ? 1 : 0)} ${units[power]}`;
}

export function formatDuration(milliseconds: number): string {
  const seconds = Math.round(milliseconds / 1000);
  if (milliseconds < 1000) return `${Math.max(Math.round(milliseconds), 0)} ms`;
  if (seconds < 60) return `${(milliseconds / 1000).toFixed(1)} s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min ${seconds % 60} s`;
  return `${Math.floor(seconds / 3600)} h ${Math.floor((seconds % 3600) / 60)} min`;
}

export function formatRelative(time: number, now: number): string {
  const minutes = Math.abs(time - now) / 60_000;
  if (minutes < 1) return time - now > 5_000 ? "in under a minute" : "just now";
  const [hours, days] = [Math.floor(minutes / 60), Math.floor(minutes / 1440)];
  const span = days >= 2 ? `${days} days` : hours >= 1 ? `${hours} h` : `${Math.floor(minutes)} min`;
  return time > now ? `in ${span}` : `${span} ago`;
}

/** In the reader's time zone: 2026-01-05 09:30:00. */
export function formatTime(iso: string): string {
  const time = new Date(iso);
  return new Date(time.getTime() - time.getTimezoneOffset() * 60_000).toISOString().slice(0, 19).replace("T", " ");
}

export const listed = (items: readonly string[]): string => new Intl.ListFormat("en-GB").format(items);

/** A table's name without its group's, which has no dot. */
export const nameInGroup = (name: string): string => name.slice(name.indexOf(".") + 1);

export const shortId = (id: string): string => id.slice(0, 8);

/** The number that a piece of a URL or a form spells, if GraphQL's Int can hold it. */
export function positiveInteger(text: string | null | undefined): number | undefined {
  return /^[1-9]\d{0,8}$/.test(text?.trim() ?? "") ? Number(text) : undefined;
}
