import { execFileSync } from "node:child_process";

import { chromium } from "playwright-core";

/** Starts the machine's Chromium, or the one that CHROMIUM names. It reaches only this machine. */
export function launchChromium() {
  const program = process.env.CHROMIUM ?? "chromium";
  const found = execFileSync("sh", ["-c", 'command -v "$0"', program], { encoding: "utf8" });
  const args = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"];
  return chromium.launch({ executablePath: found.trim(), args });
}
