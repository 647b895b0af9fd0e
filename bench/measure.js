import { deepStrictEqual } from "node:assert";
import { spawn } from "node:child_process";
import { once } from "node:events";

export const percentile = (values, share) => values.toSorted((a, b) => a - b)[Math.ceil(values.length * share) - 1];
export const median = (values) => percentile(values, 0.5);

/** Times a whole process. Its standard output is kept unless `stdout` says where it goes. */
export async function timed(command, args, { env, stdout = "pipe" } = {}) {
  const started = performance.now();
  const child = spawn(command, args, { env: { ...process.env, ...env }, stdio: ["ignore", stdout, "pipe"] });
  const output = { stdout: "", stderr: "" };
  for (const stream of ["stdout", "stderr"]) {
    child[stream]?.on("data", (data) => {
      output[stream] += data;
    });
  }
  const [status] = await once(child, "close");
  if (status !== 0) throw new Error(`${command} ended with status ${status}:\n${output.stdout}${output.stderr}`);
  return { seconds: (performance.now() - started) / 1000, ...output };
}

/** A wrong answer can't be fast. */
export function expectCounts(who, found, expected) {
  deepStrictEqual({ ...found }, expected, `${who} found ${JSON.stringify(found)}, not ${JSON.stringify(expected)}`);
}

export function printTable(title, header, rows) {
  const line = (cells) => `| ${cells.join(" | ")} |`;
  console.log([`\n### ${title}\n`, line(header), line(header.map(() => "---")), ...rows.map(line)].join("\n"));
}

/** A row for each named list of runs: median time, its ratio to the first row's, and the highest memory. */
export function printTimes(title, runsByName) {
  const seconds = (runs) => median(runs.map((run) => run.seconds));
  const [base] = Object.values(runsByName);
  const rows = Object.entries(runsByName).map(([name, runs]) => [
    name,
    `${seconds(runs).toFixed(2)} s`,
    (seconds(runs) / seconds(base)).toFixed(2),
    runs[0].megabytes ? `${Math.max(...runs.map((run) => run.megabytes))} MB` : "",
  ]);
  printTable(title, ["What", "Time", "Against the first", "Memory"], rows);
}

/** `targets` has the runs of each piece of work, and the most that it may take as a ratio to the floor. */
export function printTargets(floorRuns, targets) {
  const seconds = (runs) => median(runs.map((run) => run.seconds));
  const rows = Object.entries(targets).map(([name, { runs, most }]) => {
    const ratio = seconds(runs) / seconds(floorRuns);
    const methods = [...new Set(runs.map(({ read }) => read?.method ?? "FULL"))].join(", ");
    return [name, methods, ratio.toFixed(2), most.toFixed(1), ratio <= most ? "met" : "missed"];
  });
  printTable("Against the floor", ["Work", "Read", "Ratio", "Target", ""], rows);
}

/** Collects runs by name, in the order first seen. */
export function record(runsByName, name, run) {
  runsByName[name] = [...(runsByName[name] ?? []), run];
  console.error(`${name}: ${run.seconds.toFixed(2)} s${run.megabytes ? `, ${run.megabytes} MB` : ""}`);
}
