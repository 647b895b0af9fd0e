const CIRCLE = "M8 1.75a6.25 6.25 0 1 0 0 12.5a6.25 6.25 0 0 0 0-12.5z";

const PATHS = {
  alert: "M8 2.2 1.8 13.2h12.4zM8 6.6v3M8 11.4v.1",
  arrow: "M3 8h10M9.5 4.5 13 8l-3.5 3.5",
  ban: `${CIRCLE}M3.6 3.6l8.8 8.8`,
  check: "m3.2 8.4 3.2 3.2 6.4-7",
  circle: CIRCLE,
  clock: `${CIRCLE}M8 4.8V8l2.2 1.4`,
  close: "m4 4 8 8M12 4l-8 8",
  code: "M5.5 4.5 2 8l3.5 3.5M10.5 4.5 14 8l-3.5 3.5",
  compare: "M2 3h12v10H2zM8 1.5v13",
  done: `${CIRCLE}M5.3 8.2l1.9 1.9 3.5-3.9`,
  down: "m4.5 6.2 3.5 3.5 3.5-3.5",
  download: "M8 2.5v8M4.8 7.5 8 10.7l3.2-3.2M3 13.5h10",
  erase: "M2.8 4.3h10.4M6.2 4.3V2.5h3.6v1.8M4.2 4.3l.6 9.2h6.4l.6-9.2M6.7 7v4M9.3 7v4",
  filter: "M2.2 3h11.6L9.4 8.4v4.2l-2.8 1.2V8.4z",
  failed: `${CIRCLE}M5.9 5.9l4.2 4.2M10.1 5.9l-4.2 4.2`,
  history: "M2.3 8a5.75 5.75 0 1 0 1.8-4.2L2.3 5.6M2.3 2.6v3h3M8 5.2V8l2 1.3",
  info: `${CIRCLE}M8 7.5v3.4M8 5.1v.1`,
  layers: "M8 2 2 5.2l6 3.2 6-3.2zM2 8.1l6 3.2 6-3.2M2 10.9l6 3.2 6-3.2",
  leave: "M6.5 2.5H3v11h3.5M6.5 8H14M11 5l3 3-3 3",
  left: "M9.8 4.5 6.3 8l3.5 3.5",
  lock: "M3.5 7h9v6.5h-9zM5.5 7V5a2.5 2.5 0 0 1 5 0v2",
  moon: "M13.5 9.6A5.8 5.8 0 0 1 6.4 2.5a5.8 5.8 0 1 0 7.1 7.1z",
  pause: "M5.8 3.5v9M10.2 3.5v9",
  pin: "M5.5 2h5M6.3 2v4.2L4 9.8h8L9.7 6.2V2M8 9.8V14",
  play: "M5 3.2v9.6L12.5 8z",
  right: "M6.2 4.5 9.7 8l-3.5 3.5",
  search: "M7 2.5a4.5 4.5 0 1 0 0 9a4.5 4.5 0 0 0 0-9zM10.4 10.4l3.3 3.3",
  shield: "M8 1.8 2.8 3.7v4.1c0 3 2 5.2 5.2 6.4 3.2-1.2 5.2-3.4 5.2-6.4V3.7z",
  skip: "m3.5 4.5 3.5 3.5-3.5 3.5M9 4.5 12.5 8 9 11.5",
  spinner: "M8 1.75A6.25 6.25 0 1 1 1.75 8",
  sun: "M8 5.2a2.8 2.8 0 1 0 0 5.6a2.8 2.8 0 0 0 0-5.6zM8 1.5v1.2M8 13.3v1.2M1.5 8h1.2M13.3 8h1.2M3.4 3.4l.9.9M11.7 11.7l.9.9M3.4 12.6l.9-.9M11.7 4.3l.9-.9",
  swap: "M2.5 5.5h11M11 3l2.5 2.5L11 8M13.5 10.5h-11M5 8l-2.5 2.5L5 13",
  sync: "M2.6 7a5.5 5.5 0 0 1 9.7-2.4l1.2 1.5M13.5 2.9v3.2h-3.2M13.4 9a5.5 5.5 0 0 1-9.7 2.4L2.5 9.9M2.5 13.1V9.9h3.2",
  system: "M2 3h12v8H2zM5.5 13.8h5",
  undo: "M5.5 3 2.5 6l3 3M2.5 6h7.25a3.5 3.5 0 0 1 0 7H7",
};

export type IconName = keyof typeof PATHS;

export function Icon({ name }: { name: IconName }) {
  return (
    <svg className={name === "spinner" ? "icon spinning" : "icon"} viewBox="0 0 16 16" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}
