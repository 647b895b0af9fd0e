import { type ReactNode, useEffect, useState } from "react";
import { findWays, signOn, type Ways } from "../client/sign-on.ts";
import { useStore } from "../client/store.ts";
import { credentials, setToken } from "../client/token.ts";
import logo from "../logo.svg";
import { Button } from "../ui/button.tsx";
import { Notice } from "../ui/states.tsx";
import { useTitle } from "./title.ts";

/** Anything else can't travel in a header. */
const PRINTABLE = /^[\x20-\x7e]+$/;

const CAUSES = new Map([
  ["NO_ROLE", "Your account has no role in Rowtrail. Ask whoever runs it for one, or sign in as someone else."],
  ["ENDED", "Your session has ended. Sign in again."],
  ["PROVIDER_UNAVAILABLE", "Rowtrail can't use the sign-on provider. Try again in a moment. Its log says why."],
  ["SIGN_IN_EXPIRED", "The sign-in took too long, or began in another browser. Try again."],
]);
const OTHER_CAUSE = "The sign-in didn't succeed. Try again. Rowtrail's log says why.";

function TokenForm({ refused, alone }: { refused: boolean; alone: boolean }) {
  const [typed, setTyped] = useState("");
  const [remember, setRemember] = useState(false);
  const [unfit, setUnfit] = useState(false);
  const isRefused = unfit || (refused && typed === "");
  return (
    <form
      className="stack"
      onSubmit={(event) => {
        event.preventDefault();
        const token = typed.trim().replace(/^Bearer\s+/i, "");
        if (PRINTABLE.test(token)) setToken(token, remember);
        else setUnfit(true);
      }}
    >
      {!alone && <p className="or">or</p>}
      {isRefused && <Notice tone="bad">That token wasn't accepted. Check it, and try again.</Notice>}
      <label className="field">
        Token
        <input
          className="input mono"
          type="password"
          autoComplete="current-password"
          required
          // biome-ignore lint/a11y/noAutofocus: the page is this field
          autoFocus={alone}
          value={typed}
          onChange={(event) => {
            setTyped(event.target.value);
            setUnfit(false);
          }}
        />
      </label>
      <p className="muted small">
        Whoever runs Rowtrail has the tokens, under <code>api.tokens</code> in its configuration.
      </p>
      <label className="inline">
        <input type="checkbox" checked={remember} onChange={(event) => setRemember(event.target.checked)} />
        Remember on this device
      </label>
      <Button type="submit" tone={alone ? "primary" : "plain"}>
        Sign in
      </Button>
    </form>
  );
}

function SignIn({ wrongToken, cause }: { wrongToken: boolean; cause?: string }) {
  const [ways, setWays] = useState<Ways>();
  useEffect(() => void findWays().then(setWays), []);
  useTitle("Sign in");
  if (!ways) return null;
  const { oidc, tokens } = ways;
  const hasNoRole = cause === "NO_ROLE";
  return (
    <main>
      <div className="card sign-in stack">
        <img src={logo} alt="" width={32} height={32} />
        <div className="stack tight">
          <h1>Sign in to Rowtrail</h1>
          <p className="muted">See what your syncs changed, and review what they hold.</p>
        </div>
        {cause && <Notice tone={cause === "ENDED" ? "info" : "bad"}>{CAUSES.get(cause) ?? OTHER_CAUSE}</Notice>}
        {oidc && (
          <Button tone="primary" autoFocus onClick={() => signOn(oidc.loginUrl, hasNoRole)}>
            Continue with single sign-on
          </Button>
        )}
        {(tokens || !oidc) && <TokenForm refused={wrongToken} alone={!oidc} />}
      </div>
    </main>
  );
}

/** Shows its children until the server asks who is there. They start afresh with each change of that. */
export function WithToken({ children }: { children: ReactNode }) {
  const { token, refused, cause, turn } = useStore(credentials);
  return refused ? <SignIn wrongToken={token !== null} cause={cause} /> : <div key={turn}>{children}</div>;
}
