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

/** A busy or disabled one keeps the keyboard's focus, which the browser's own `disabled` would drop. */
export function Button({
  tone,
  icon,
  label,
  busy,
  disabled,
  children,
  onClick,
  ...props
}: Looks & { busy?: boolean } & ComponentProps<"button">) {
  return (
    <button
      type="button"
      aria-busy={busy || undefined}
      aria-disabled={busy || disabled || undefined}
      onClick={busy || disabled ? (event) => event.preventDefault() : onClick}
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
