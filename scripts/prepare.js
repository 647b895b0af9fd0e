// npm runs this before it packs, when it installs from a git URL, and after `npm install` in a checkout.
import { installIfMissing, isInstalled } from "./project.js";

const { env } = process;
const isGlobal = env.npm_config_global === "true" || env.npm_config_location === "global";
const inTemporaryClone = env._PACOTE_NO_PREPARE_ !== undefined;

// npm would install a link to the clone, and then delete the clone (https://github.com/npm/cli/issues/9406).
if (isGlobal && inTemporaryClone && env.npm_config_install_links !== "true") {
  console.error("To install from a git URL globally, add --install-links. Without it, npm leaves a broken link.");
  process.exit(1);
}

if (["install", "ci"].includes(env.npm_command) && !isGlobal && !isInstalled()) {
  console.error("Not building, since the development dependencies were left out.");
} else {
  installIfMissing();
  await import("./build.js");
}
