// npm runs this before it packs, when it installs from a git URL, and after `npm install` in a checkout.
import { installIfMissing, isInstalled } from "./project.js";

const { env } = process;
const isGlobal = env.npm_config_global === "true" || env.npm_config_location === "global";
const inTemporaryClone = env._PACOTE_NO_PREPARE_ !== undefined;

// npm would leave a link to the clone that it deletes (https://github.com/npm/cli/issues/9406).
if (isGlobal && inTemporaryClone) {
  console.error(
    "npm can't install globally from a git URL. Run `npm pack GIT_URL`, and install the file that it writes.",
  );
  process.exit(1);
}

if (["install", "ci"].includes(env.npm_command) && !isGlobal && !isInstalled()) {
  console.error("Not building, since the development dependencies were left out.");
} else {
  installIfMissing();
  await import("./build.js");
}
