import { Component, type ReactNode } from "react";
import { createRoot } from "react-dom/client";
import { readsExactNumbers } from "../client/json.ts";
import { Button } from "../ui/button.tsx";
import { Empty } from "../ui/states.tsx";
import { keepFocus } from "./focus.ts";
import { WithToken } from "./sign-in.tsx";
import "./theme.ts";

class Boundary extends Component<{ children: ReactNode }, { error?: unknown }> {
  override state: { error?: unknown } = {};

  static getDerivedStateFromError = (error: unknown) => ({ error });

  override render() {
    if (this.state.error === undefined) return this.props.children;
    return (
      <Empty
        icon="alert"
        title="This page ran into a fault"
        action={<Button onClick={() => location.reload()}>Reload</Button>}
      >
        {String(this.state.error)}
      </Empty>
    );
  }
}

export function mount(page: ReactNode): void {
  keepFocus();
  createRoot(document.getElementById("root") ?? document.body).render(
    readsExactNumbers ? (
      <Boundary>
        <WithToken>{page}</WithToken>
      </Boundary>
    ) : (
      <Empty icon="alert" title="This browser would round long numbers">
        Use Chrome or Edge 123, Firefox 135, Safari 18.4, or anything later.
      </Empty>
    ),
  );
}
