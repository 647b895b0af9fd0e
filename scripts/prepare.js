// npm runs this before it packs, when it installs from a git URL, and after `npm install` in a checkout.
import { installIfMissing, isInstalled } from "./project.js";

const { npm_command: command, npm_config_global: global, npm_config_location: location } = process.env;
const installedHere = ["install", "ci"].includes(command) && global !== "true" && location !== "global";

if (installedHere && !isInstalled()) {
  console.error("Not building, since the development dependencies were left out.");
} else {
  installIfMissing();
  await import("./build.js");
}
