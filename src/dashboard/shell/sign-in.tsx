import { type ReactNode, useState } from "react";
import { useStore } from "../client/store.ts";
import { credentials, setToken } from "../client/token.ts";
import logo from "../logo.svg";
import { Button } from "../ui/button.tsx";
import { Notice } from "../ui/states.tsx";

/** Anything else can't travel in a header. */
const PRINTABLE = /^[\x20-\x7e]+$/;

function SignIn({ wrongToken }: { wrongToken: boolean }) {
  const [typed, setTyped] = useState("");
  const [remember, setRemember] = useState(false);
  const [unfit, setUnfit] = useState(false);
  return (
    <main>
      <form
        className="card sign-in stack"
        onSubmit={(event) => {
          event.preventDefault();
          const token = typed.trim().replace(/^Bearer\s+/i, "");
          if (PRINTABLE.test(token)) setToken(token, remember);
          else setUnfit(true);
        }}
      >
        <img src={logo} alt="" width={32} height={32} />
        <div className="stack tight">
          <h1>Sign in to Rowtrail</h1>
          <p className="muted">
            This server needs one of the tokens under <code>api.tokens</code> in its configuration.
          </p>
        </div>
        {(wrongToken || unfit) && <Notice tone="bad">That token wasn't accepted. Check it, and try again.</Notice>}
        <label className="field">
          Token
          <input
            className="input mono"
            type="password"
            autoComplete="current-password"
            required
            // biome-ignore lint/a11y/noAutofocus: the page is this field
            autoFocus
            value={typed}
            onChange={(event) => setTyped(event.target.value)}
          />
        </label>
        <label className="inline">
          <input type="checkbox" checked={remember} onChange={(event) => setRemember(event.target.checked)} />
          Remember on this device
        </label>
        <Button type="submit" tone="primary">
          Sign in
        </Button>
      </form>
    </main>
  );
}

/** Shows its children until the server asks for a token. They start afresh with each token. */
export function WithToken({ children }: { children: ReactNode }) {
  const { token, refused } = useStore(credentials);
  return refused ? <SignIn wrongToken={token !== null} /> : <div key={token}>{children}</div>;
}
