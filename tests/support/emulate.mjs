// Starts Vercel's emulator of Slack on loopback, and prints its address. It ends when its input does.
// Arguments: the folder that holds the package, the address for events, and the seed as JSON.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";

const [home, eventsUrl, seed] = process.argv.slice(2);
const folder = join(home, "node_modules/emulate/dist");
const load = (name) => import(pathToFileURL(join(folder, name)));

// No setting names the address for events, so it is added as the Slack plugin starts.
const isPlugin = (name) => /^dist-.*\.js$/.test(name) && readFileSync(join(folder, name), "utf8").includes("var slackPlugin");
const { slackPlugin } = await load(readdirSync(folder).find(isPlugin));
const { register } = slackPlugin;
slackPlugin.register = (app, store, webhooks, ...rest) => {
  webhooks.register({ url: eventsUrl, events: ["*"], active: true, owner: "slack" });
  register(app, store, webhooks, ...rest);
};

const { createEmulator } = await load("api.js");
const options = { service: "slack", hostname: "127.0.0.1", port: 0, seed: { slack: JSON.parse(seed) } };
const emulator = await createEmulator(options);
console.log(`http://127.0.0.1:${new URL(emulator.url).port}`);
process.stdin.on("end", () => process.exit()).resume();
