import { spawnSync } from "node:child_process";
import { pathToFileURL } from "node:url";
import { expect, test } from "vitest";

function logged(env) {
  const build = pathToFileURL(process.env.ROWTRAIL_BUILD);
  const script = `
    const { createLogger } = await import("${build}/worker/logger.js");
    const { rememberSecret } = await import("${build}/base/index.js");
    rememberSecret('hunter"2');
    const logger = createLogger().child({ run: "r1" });
    logger.debug("hidden");
    logger.info({ nested: { url: "postgres://me:pw@db/x" } }, 'It is hunter"2 \\u001b[2J with password=abc');
    logger.error({ err: Object.assign(new Error('bad hunter"2'), { parameters: ["a row's value"] }) }, "Failed");`;
  return spawnSync(process.execPath, ["--input-type=module", "-e", script], { env, encoding: "utf8" });
}

test("logs are lines of JSON on standard error, without secrets or a query's parameters", () => {
  const { stdout, stderr } = logged({});
  expect(stdout).toBe("");
  expect(
    stderr
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line)),
  ).toMatchObject([
    {
      level: "info",
      run: "r1",
      nested: { url: "postgres://me:***@db/x" },
      msg: "It is *** \u001b[2J with password=***",
    },
    { level: "error", err: { message: "bad ***", stack: expect.stringContaining("Error: bad ***") } },
  ]);
  expect(stderr).not.toMatch(/hunter|row's value/);
});

test("as text, they carry no control characters", () => {
  const { stderr } = logged({ ROWTRAIL_LOG_FORMAT: "text" });
  expect(stderr.split("\n")[0].slice(9)).toBe(
    'info  It is *** \\u001b[2J with password=*** run=r1 nested={"url":"postgres://me:***@db/x"}',
  );
});

test("a misspelt level is refused", () => {
  expect(logged({ ROWTRAIL_LOG_LEVEL: "inof" }).stderr).toContain('Did you mean "info"?');
});
