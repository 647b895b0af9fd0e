import type { ReactNode } from "react";

interface Props {
  /** Its heading, which also names it as a region. */
  title: string;
  hint?: ReactNode;
  /** At the far end of the heading's line. */
  actions?: ReactNode;
  children: ReactNode;
}

export function Card({ title, hint, actions, children }: Props) {
  return (
    <section className="card" aria-label={title}>
      <div className="card-head">
        <h2>{title}</h2>
        {hint && <span className="muted">{hint}</span>}
        {actions && <div className="row push">{actions}</div>}
      </div>
      {children}
    </section>
  );
}
