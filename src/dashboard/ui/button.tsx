import type { ComponentProps } from "react";
import { Link } from "../shell/router.tsx";
import { Icon, type IconName } from "./icon.tsx";

interface Looks {
  tone?: "plain" | "primary" | "danger" | "quiet";
  icon?: IconName;
  /** Names a button that shows only its icon. */
  label?: string;
}

const looks = ({ tone = "plain", label }: Looks) => ({
  className: `button ${tone}${label ? " square" : ""}`,
  ...(label && { "aria-label": label, title: label }),
});

/** A busy button keeps the keyboard's focus, which a disabled one would lose. */
export function Button({
  tone,
  icon,
  label,
  busy,
  children,
  onClick,
  ...props
}: Looks & { busy?: boolean } & ComponentProps<"button">) {
  return (
    <button
      type="button"
      aria-disabled={busy || undefined}
      onClick={busy ? (event) => event.preventDefault() : onClick}
      {...looks({ tone, label })}
      {...props}
    >
      {busy ? <Icon name="spinner" /> : icon && <Icon name={icon} />}
      {children}
    </button>
  );
}

export function LinkButton({ tone, icon, label, children, ...props }: Looks & ComponentProps<typeof Link>) {
  return (
    <Link {...looks({ tone, label })} {...props}>
      {icon && <Icon name={icon} />}
      {children}
    </Link>
  );
}
