function focusRegion(region: HTMLElement): void {
  if (!region.hasAttribute("tabindex")) {
    region.tabIndex = -1;
    region.addEventListener("blur", () => region.removeAttribute("tabindex"), { once: true });
  }
  region.focus({ preventScroll: true });
}

/**
 * An action or a live update can remove the control that has the keyboard's focus. The focus then moves to the nearest
 * thing around it that is still there, so that Tab goes on from that place.
 */
export function keepFocus(): void {
  let focused: HTMLElement[] = [];
  addEventListener("focusin", (event) => {
    focused = event.composedPath().filter((target) => target instanceof HTMLElement);
  });
  // A click elsewhere gives the focus up on purpose.
  addEventListener("pointerdown", ({ target }) => {
    if (!focused[0]?.contains(target as Node)) focused = [];
  });
  new MutationObserver(() => {
    if (focused[0]?.isConnected !== false || document.activeElement !== document.body) return;
    const region = focused.find(({ isConnected }) => isConnected);
    if (region) focusRegion(region);
  }).observe(document.body, { childList: true, subtree: true });
}
