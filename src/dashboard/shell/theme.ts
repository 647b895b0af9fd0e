import { createStore } from "../client/store.ts";

const ITEM = "rowtrail.theme";
const THEMES = ["system", "light", "dark"] as const;
export type Theme = (typeof THEMES)[number];

export const theme = createStore<Theme>(THEMES.find((name) => name === localStorage.getItem(ITEM)) ?? "system");
document.documentElement.dataset.theme = theme.get();

export function nextTheme(): void {
  const next = THEMES[THEMES.indexOf(theme.get()) + 1] ?? "system";
  localStorage.setItem(ITEM, next);
  document.documentElement.dataset.theme = next;
  theme.set(next);
}
