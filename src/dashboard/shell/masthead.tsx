import { type ReactNode, useEffect, useRef } from "react";
import { Link } from "./router.tsx";

export interface Tab {
  label: string;
  to: string;
  current: boolean;
  badge?: ReactNode;
}

function Tabs({ tabs }: { tabs: readonly Tab[] }) {
  const strip = useRef<HTMLElement>(null);
  const current = tabs.findIndex((tab) => tab.current);
  // On a phone, the current one may be past the edge.
  useEffect(() => {
    const [all, tab] = [strip.current, strip.current?.children[current]];
    if (all && tab instanceof HTMLElement) all.scrollLeft = tab.offsetLeft - (all.clientWidth - tab.offsetWidth) / 2;
  }, [current]);
  return (
    <nav ref={strip} className="tabs" aria-label="Views">
      {tabs.map(({ label, to, current, badge }) => (
        <Link key={label} to={to} aria-current={current ? "page" : undefined}>
          {label}
          {badge}
        </Link>
      ))}
    </nav>
  );
}

interface Props {
  title: ReactNode;
  badge: ReactNode;
  meta: ReactNode;
  actions: ReactNode;
  tabs: readonly Tab[];
  children: ReactNode;
}

/** The frame of a pipeline's or a group's views. */
export function Masthead({ title, badge, meta, actions, tabs, children }: Props) {
  return (
    <>
      <div className="masthead">
        <div className="page">
          <div className="title">
            <div className="stack tight">
              <div className="row">
                <h1>{title}</h1>
                {badge}
              </div>
              <p className="row muted meta">{meta}</p>
            </div>
            <div className="row">{actions}</div>
          </div>
          <Tabs tabs={tabs} />
        </div>
      </div>
      <div className="page content stack">{children}</div>
    </>
  );
}
