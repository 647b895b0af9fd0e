import { BASE } from "../client/base.ts";
import { connection } from "../client/live.ts";
import type { Session } from "../client/operations.generated.ts";
import { ENDPOINT } from "../client/request.ts";
import { signOut } from "../client/sign-on.ts";
import { useStore } from "../client/store.ts";
import logo from "../logo.svg";
import { Button } from "../ui/button.tsx";
import { Icon } from "../ui/icon.tsx";
import { toast } from "../ui/toasts.tsx";
import { Link, usePlace } from "./router.tsx";
import { nextTheme, theme } from "./theme.ts";

const THEME_ICONS = { system: "system", light: "sun", dark: "moon" } as const;

/** `under` has the first segments of a section's paths. */
const SECTIONS = [
  { label: "Pipelines", to: "/", under: ["", "pipelines", "groups", "revert"] },
  { label: "Decisions", to: "/decisions", under: ["decisions"] },
  { label: "Verify", to: "/verify", under: ["verify"] },
];

export function TopBar({ session: { viewer } }: { session: Session }) {
  const [, section = ""] = usePlace().path.split("/");
  const live = useStore(connection) === "live";
  const chosen = useStore(theme);
  return (
    <header className="topbar">
      <div className="page">
        <Link to="/" className="brand">
          <img src={logo} alt="" width={22} height={22} />
          <span className="wide-only">Rowtrail</span>
        </Link>
        <nav className="sections" aria-label="Sections">
          {SECTIONS.map(({ label, to, under }) => (
            <Link key={to} to={to} aria-current={under.includes(section) || undefined}>
              {label}
            </Link>
          ))}
        </nav>
        <span className="push" />
        {live && <span className="connection inline good wide-only">Live</span>}
        <a className="button quiet" href={BASE + ENDPOINT}>
          <Icon name="code" />
          <span className="wide-only">GraphiQL</span>
        </a>
        <Button tone="quiet" icon={THEME_ICONS[chosen]} label={`Theme: ${chosen}`} onClick={nextTheme} />
        {viewer.tokensInUse && (
          <>
            <span className="viewer wide-only">
              {viewer.name.replace(/^sso:/, "")} <span className="muted">· {viewer.role}</span>
            </span>
            <Button
              tone="quiet"
              icon="leave"
              label="Sign out"
              onClick={() => signOut().catch((error) => toast(error.message, { failed: true }))}
            />
          </>
        )}
      </div>
    </header>
  );
}
